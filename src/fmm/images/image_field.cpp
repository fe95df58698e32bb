#include "fmm/images/image_field.hpp"

#include "fmm/images/image_steps.hpp"
#include "fmm/images/virial_terms.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the images' fields";

/// A job like that among the points themselves, for other lists.
DirectJob job_over(DirectJob job, const NearLists& lists) {
  job.runs = lists.runs.data();
  job.groups = lists.groups.data();
  job.group_count = static_cast<std::int32_t>(lists.groups.size());
  job.exclude_self = false;
  return job;
}

}  // namespace

/// Some images, with room for what they send or receive.
template <class Real>
struct ImageField<Real>::Side : ImageNumbers {
  Side(const Device& device, const Images& of, int order, int count, int each, bool receives,
       Arrays& arrays)
      : ImageNumbers{static_cast<std::int32_t>(of.originals.size()), order * order * order, count,
                     each},
        images(of),
        tree(of.tree.points),
        size(components * nodes) {
    const ProxyMap& proxies = *images.proxies;
    // With room for gradients, which must not allocate in a later call.
    const std::int64_t at_images =
        tree.points.size * components * (receives ? std::max(values, field_values(1)) : values);
    bins = arrays.expansions.grow(device, proxies.expansions() * size, what);
    boxes = bins + proxies.first_box() * size;
    supercell = boxes + proxies.boxes().size() * size;
    of_bins = arrays.of_bins.grow(
        device, size * (receives ? std::ssize(proxies.bins()) : std::ssize(images.pieces)), what);
    in_tree = arrays.in_tree.grow(device, at_images, what);
    fields = arrays.fields.grow(device, receives ? at_images : 0, what);
  }

  [[nodiscard]] const ImageNumbers& numbers() const { return *this; }

  /// The supercell's expansion that the far images use: all its cells are sources.
  [[nodiscard]] double* far(bool are_sources) const {
    return supercell +
           size * (are_sources ? ProxyMap::of_all_its_cells : ProxyMap::of_the_unit_cell);
  }

  const Images& images;
  const PointTree& tree;
  int size;  ///< of an expansion
  double *bins, *boxes, *supercell;
  Real *of_bins, *in_tree, *fields;
};

template <class Real>
auto ImageField<Real>::senders(const Pass& pass) -> Side {
  return {device_,
          *images_.near[pass.direction == Direction::forward ? 0 : 1],
          images_.order,
          pass.from_components,
          pass.job.shape.inputs(),
          false,
          sending_};
}

template <class Real>
auto ImageField<Real>::receivers(const Pass& pass) -> Side {
  return {device_,
          *images_.near[pass.direction == Direction::forward ? 1 : 0],
          images_.order,
          pass.to_components,
          pass.job.shape.outputs(),
          true,
          receiving_};
}

template <class Real>
void ImageField<Real>::reserve(const AllImages& images, const Kernel& kernel, bool has_cores) {
  if (!images.near[0]) return;
  if (has_cores) cores_.grow(device_, images.near[1]->tree.points.points.size, what);
  const KernelShape& shape = KernelAccess::shape(kernel);
  const Side from(device_, *images.near[0], images.order, shape.sources, 1, false, sending_);
  const Side to(device_, *images.near[1], images.order, shape.targets, 1, true, receiving_);
}

template <class Real>
void ImageField<Real>::bind(AllImages images) {
  if (images.near[0] && images.order != basis_.lagrange.order)
    basis_ = StageBasis<Real>(images.order);
  images_ = std::move(images);
  cores_.drop_outgrown();
  for (Arrays* arrays : {&sending_, &receiving_}) {
    arrays->expansions.drop_outgrown();
    arrays->of_bins.drop_outgrown();
    arrays->in_tree.drop_outgrown();
    arrays->fields.drop_outgrown();
  }
}

template <class Real>
void ImageField<Real>::send(const Pass& pass, Stream stream) {
  const Side from = senders(pass);
  const Images& images = from.images;
  const auto* const inputs = static_cast<const Real*>(pass.job.charges);
  SourceValues values = SourceValues::packed(inputs, from.components, pass.job.shape.dipoles);
  values.order = images.order.data();
  values.map = images.to_bins;
  run_stage(
      pass.device,
      PointsToMultipoles<Real>{basis_.lagrange, images.leaf_points(images.pieces), values,
                               Strided<Real>::dense(from.of_bins, {from.components}, from.nodes)},
      stream);
  for_each_row(pass.device, std::ssize(images.proxies->bins()) * from.size,
               SumPieces<Real>{images.first_piece.data(), from.size, from.of_bins, from.bins},
               stream);
  images.proxies->spread(pass.device, from.bins, from.components, stream);
  for_each_row(pass.device, from.tree.points.size,
               FillImages<Real>{from.numbers(), from.tree.order.data(), images.originals.data(),
                                inputs, from.boxes, from.in_tree},
               stream);
  if (!pass.far.has_pairs()) return;
  values = SourceValues::packed(from.in_tree, from.components, pass.job.shape.dipoles);
  pass.far.p2m(pass.direction, values, stream, Trees::of_images);
  pass.far.m2m(pass.direction, stream, Trees::of_images);
}

template <class Real>
void ImageField<Real>::run_near(const Pass& pass, Stream stream) {
  const Side to = receivers(pass);
  const PointTree& tree = to.tree;
  DirectJob job = job_over(pass.job, tree.near);
  job.targets = tree.points.first;
  job.fields = to.in_tree;
  if (job.target_cores != nullptr) {
    double* const cores = cores_.grow(device_, tree.points.size, what);
    for_each_row(pass.device, tree.points.size,
                 CopyCores{to.copies, tree.order.data(), to.images.originals.data(),
                           job.target_cores, cores},
                 stream);
    job.target_cores = cores;
  }
  pass.near.run(job, stream);
  const Side from = senders(pass);
  job = job_over(pass.job, from.images.tree.near_of_others);
  job.sources = from.tree.points.first;
  job.charges = from.in_tree;
  job.add = true;
  pass.near.run(job, stream);
}

template <class Real>
void ImageField<Real>::receive(const Pass& pass, Stream stream) {
  const Side to = receivers(pass);
  const PointTree& tree = to.tree;
  FieldValues fields = FieldValues::packed(to.fields, to.components, pass.job.shape.derivatives);
  fields.order = tree.order.data();
  if (pass.far.has_pairs()) {
    pass.far.l2p_at_images(pass.direction, to.in_tree, fields, stream);
  } else {
    run_stage(pass.device, ScatterFields<Real>{tree.points.size, 1, to.in_tree, fields}, stream);
  }

  for_each_row(pass.device, tree.points.size - to.copies,
               ReadProxies<Real>{to.numbers(), to.fields, to.boxes}, stream);
  if (images_.far) {
    const bool forward = pass.direction == Direction::forward;
    // A symmetric map takes the mean of this way and its transpose.
    const Reciprocity symmetry = pass.far.symmetry();
    const Side from = senders(pass);
    images_.far->apply(pass.device, !forward, false, symmetry == Reciprocity::none ? 1 : 0.5,
                       from.far(forward), to.far(!forward), stream);
    if (symmetry == Reciprocity::none) {
      fill_bytes(pass.device, to.far(forward), 0, to.size * sizeof(double), stream);
    } else {
      images_.far->apply(pass.device, forward, symmetry == Reciprocity::conjugated, 0.5,
                         from.far(!forward), to.far(forward), stream);
    }
  }
  to.images.proxies->collect(pass.device, to.bins, to.components, to.of_bins, stream);
  add_to_points(pass, stream);
}

template <class Real>
void ImageField<Real>::add_to_points(const Pass& pass, Stream stream) {
  const DirectJob& job = pass.job;
  const Side from = senders(pass);
  const Side to = receivers(pass);
  const Images& images = to.images;
  auto* const sums = static_cast<Real*>(job.fields);
  // The moments of the forces that the images receive belong at their places, not their points'.
  PackedMoment<Real> moment{static_cast<const Point*>(job.targets),
                            static_cast<const Real*>(pass.job.charges),
                            sums,
                            nullptr,
                            to.values,
                            -1,
                            pass.virial != nullptr ? pass.virial->centre() : nullptr,
                            pass.scale};
  if (pass.virial != nullptr) pass.virial->add(images.binned.size, moment, stream);
  FieldValues fields = FieldValues::packed(sums, to.components, job.shape.derivatives);
  fields.order = images.order.data();
  fields.map = images.to_bins;
  fields.add = true;
  run_stage(pass.device,
            LocalsToPoints<Real>{basis_.lagrange, images.leaf_points(images.pieces_of_bins),
                                 Strided<const Real>::dense(to.of_bins, {to.components}, to.nodes),
                                 nullptr, fields},
            stream);
  for_each_row(
      pass.device, images.binned.size,
      AddCopies<Real>{images.first_copy.data(), to.components * to.values, to.fields, sums},
      stream);
  if (pass.virial == nullptr) return;
  moment.factor = 1;
  pass.virial->add(images.binned.size, moment, stream);
  pass.virial->add(
      to.tree.points.size,
      PackedMoment<Real>{static_cast<const Point*>(to.tree.points.first), from.in_tree, to.fields,
                         to.tree.order.data(), to.values, -1, moment.origin, pass.scale},
      stream);
  if (images_.far) {
    images_.far->add_virial(device_, job.shape.transposed, from.far(false), from.far(true),
                            pass.scale, *pass.virial, stream);
  }
}

template class ImageField<float>;
template class ImageField<double>;

}  // namespace farfold::detail
