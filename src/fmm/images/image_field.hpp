#pragma once

#include <utility>

#include "fmm/far/far_field.hpp"
#include "fmm/images/image_builder.hpp"

namespace farfold::detail {

/// The field of the images in a box that is not tiled (docs/periodic.md). The senders' images act
/// on the receivers, and the senders on the receivers' images, which stands for the other half.
template <class Real>
class ImageField {
 public:
  /// One right-hand side of a product.
  struct Pass {
    const Device& device;
    Direction direction;
    const NearField& near;
    const DirectJob& job;  ///< the near field among the points themselves
    int from_components, to_components;
    FarField<Real>& far;
    VirialSum* virial;   ///< as in `Call`
    const Scale* scale;  ///< as in `FieldValues`
  };

  explicit ImageField(Device device) : device_(std::move(device)) {}

  /// Makes room for charges and gradients. It still serves the images that it has.
  void reserve(const AllImages& images, const Kernel& kernel, bool has_cores);
  void bind(AllImages images);
  [[nodiscard]] bool is_set() const noexcept { return images_.near[0] != nullptr; }

  /// From the job's inputs to the multipoles of the senders' images.
  void send(const Pass& pass, Stream stream);
  /// After `send`: the near pairs with the images, both ways. It adds to the job's fields.
  void run_near(const Pass& pass, Stream stream);
  /// After both, and after L2L on the images' tree: adds to the job's fields all else but what the
  /// receivers' own locals hold. With a virial it waits.
  void receive(const Pass& pass, Stream stream);

 private:
  /// What the images of the senders, or of the receivers, work in.
  struct Arrays {
    Scratch<double> expansions;  ///< of their `ProxyMap`
    Scratch<Real> of_bins;       ///< the pieces' multipoles, or the bins' locals
    Scratch<Real> in_tree;       ///< their inputs, or their near fields
    Scratch<Real> fields;        ///< of the receivers', by their numbers
  };
  struct Side;

  [[nodiscard]] Side senders(const Pass& pass);
  [[nodiscard]] Side receivers(const Pass& pass);
  void add_to_points(const Pass& pass, Stream stream);

  Device device_;
  AllImages images_;
  StageBasis<Real> basis_{min_order};
  Arrays sending_, receiving_;
  Scratch<double> cores_;  ///< of the receivers' images
};

}  // namespace farfold::detail
