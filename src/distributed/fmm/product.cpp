#include "distributed/fmm/product.hpp"

#include <exception>

#include "core/nvtx_range.hpp"
#include "fmm/arrays/scratch.hpp"

namespace farfold::detail {

RankProduct::RankProduct(const Call& call)
    : call_(call),
      from_(call.layout.from(call.direction).own),
      to_(call.layout.to(call.direction).own) {
  together(call.ranks, [&] {
    outward_ = from_.route.trip(call.inputs.bytes());
    back_ = to_.route.trip(call.fields.bytes(), true);
    call.arrays.post.reserve(outward_);
    call.arrays.post.reserve(back_);
    own_inputs_ = room(call.arrays.own_inputs, call.inputs, from_.count());
  });
}

Bundle RankProduct::room(Buffer<std::byte>& array, const BundleForm& form,
                         std::int64_t count) const {
  reserve(array, call_.device, form.bytes(count), "a rank's inputs and fields");
  return form.dense(array.data(), count);
}

void RankProduct::count(const Route::Trip& trip) {
  traffic_.bytes_sent += trip.sent.bytes() - trip.own_bytes;
  traffic_.bytes_received += trip.received.bytes() - trip.own_bytes;
}

void RankProduct::share_inputs(const CallArrays& given) {
  const NvtxRange range("distributed: share");
  const Device& device = call_.device;
  const Stream stream = call_.stream;
  Post& post = call_.arrays.post;
  std::exception_ptr failure;
  attempt(failure, [&] {
    on_device_ = given.on_host ? call_.arrays.copies.upload(device, given, from_.given_count(),
                                                            to_.given_count(), stream)
                               : given;
    BundleCopy{Bundle::of(on_device_.sources), nullptr, call_.inputs.packed(post.out()),
               from_.slots_of_given.data()}
        .run(device, from_.given_count(), stream);
  });
  post.deliver(outward_, failure, stream);
  attempt(failure, [&] {
    BundleCopy{call_.inputs.packed(post.in()), from_.slots_of_own.data(), own_inputs_, nullptr}.run(
        device, from_.count(), stream);
    synchronize(device, stream);
  });
  agree(call_.ranks, failure);
}

void RankProduct::multiply(RankSums& sums, const FmmApplyOptions& options) {
  const Device& device = call_.device;
  const Stream stream = call_.stream;
  const PointMap& map = call_.layout.space.map();
  RankArrays& arrays = call_.arrays;
  RemoteSum& others = remote(sums);
  BundleForm ghosts = call_.inputs;
  ghosts.has[0] = true;  // the proxies of dipoles are charges
  if (sums.has_double_ghosts) ghosts.is_float = false;
  Route::Trip trip;
  together(call_.ranks, [&] {
    trip = others.ghosts.route().trip(ghosts.bytes());
    arrays.post.reserve(trip);
    ghost_inputs_ = room(arrays.ghost_inputs, ghosts, std::ssize(others.ghosts.sites()));
    own_fields_ = room(arrays.own_fields, call_.fields, sums.own ? to_.count() : 0);
    remote_fields_ = room(arrays.remote_fields, call_.fields, others.solver ? to_.count() : 0);
    others.ghosts.pack(device, own_inputs_.into({}, map).sources, ghosts.packed(arrays.post.out()),
                       stream);
  });
  std::exception_ptr failure;
  const auto run = [&](Solver* solver, const Bundle& inputs, const Bundle& fields) {
    if (solver != nullptr)
      solver->apply(call_.direction, inputs.into(fields, map), stream, options);
  };
  arrays.post.start(trip, failure, stream);
  attempt(failure, [&] { run(sums.own.get(), own_inputs_, own_fields_); });
  arrays.post.finish(trip, failure, stream);
  attempt(failure, [&] {
    others.ghosts.unpack(device, ghosts.packed(arrays.post.in()), ghost_inputs_, stream);
    run(others.solver.get(), ghost_inputs_, remote_fields_);
    synchronize(device, stream);
  });
  agree(call_.ranks, failure);
  traffic_ = {.neighbours = others.ghosts.route().senders(),
              .ghost_cells = std::ssize(others.ghosts.sites()),
              .boundary_cells = to_.count(),
              .bytes_sent = 0,
              .bytes_received = 0,
              .staged = device.is_cuda()};
  for (const Route::Trip* each : {&outward_, &trip, &back_}) count(*each);
}

RankCheck::Verdict RankProduct::check(const RankSums& sums, const Summation& summation,
                                      double tolerance) const {
  const RemoteSum& others = remote(sums);
  const auto measured = [](const Solver* solver) {
    return solver != nullptr ? solver->refiner().measured().value_or(ErrorEstimate{})
                             : ErrorEstimate{};
  };
  return RankCheck{.ranks = call_.ranks,
                   .device = call_.device,
                   .space = call_.layout.space,
                   .summation = summation,
                   .receivers = to_.sites,
                   .own = {call_.layout.from(call_.direction).points.view(), own_inputs_,
                           own_fields_, measured(sums.own.get())},
                   .remote = {others.points.view(), ghost_inputs_, remote_fields_,
                              measured(others.solver.get())},
                   .fields = call_.fields,
                   .transposed = call_.direction == Direction::transposed,
                   .has_dipoles = call_.inputs.has[1],
                   .has_proxies = others.ghosts.have_proxies(),
                   .tolerance = tolerance,
                   .local_tolerance = sums.local_tolerance,
                   .stream = call_.stream}
      .run();
}

void RankProduct::return_fields(const CallArrays& given) {
  const NvtxRange range("distributed: return");
  const Device& device = call_.device;
  const Stream stream = call_.stream;
  Post& post = call_.arrays.post;
  std::exception_ptr failure;
  attempt(failure, [&] {
    BundleCopy{own_fields_, nullptr, call_.fields.packed(post.out()), to_.slots_of_own.data(),
               remote_fields_}
        .run(device, to_.count(), stream);
  });
  post.deliver(back_, failure, stream);
  attempt(failure, [&] {
    BundleCopy{call_.fields.packed(post.in()), to_.slots_of_given.data(),
               Bundle::of(on_device_.fields), nullptr}
        .run(device, to_.given_count(), stream);
    if (given.on_host) call_.arrays.copies.download(device, given, to_.given_count(), stream);
    synchronize(device, stream);
  });
  agree(call_.ranks, failure);
}

}  // namespace farfold::detail
