#include "distributed/mailbox.hpp"

#include <algorithm>
#include <array>

#include "core/arithmetic.hpp"
#include "core/runtime.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the ghosts";

}  // namespace

template <class Real>
Mailbox<Real>::Mailbox(const Device& device, std::span<const Halo::Entry> entries,
                       const Transport& transport, Side side, Stream stream) {
  const auto& [bases, values, staged, nodal] = transport;
  const WireBasis whole{values, {}};
  constexpr std::int64_t unit = unit_bytes / sizeof(Real);
  std::vector<std::int64_t> offsets(entries.size());
  for (std::size_t i = 0; i < entries.size();) {
    const int peer = entries[i].rank;
    std::int64_t length = 0;
    for (; i < entries.size() && entries[i].rank == peer; ++i) {
      offsets[i] = layout_.units * unit + length;
      if (const auto& basis = bases[entries[i].level]) length += nodal ? values : basis->modes;
    }
    if (length == 0) continue;
    peers_.push_back(peer);
    layout_.add(ceil_div(length, unit), what);
  }
  wire_ = Buffer<Real>(device, layout_.units * unit, what);
  fill_bytes(device, wire_.data(), 0, wire_.bytes(), stream);  // the padding travels too
  if (staged && wire_.size() != 0) pinned_ = runtime::pin(wire_.bytes(), what);

  std::vector<Real*> places;
  for (auto basis = bases.begin(); basis != bases.end(); ++basis) {
    if (!*basis || std::find(bases.begin(), basis, *basis) != basis) continue;
    const std::int64_t first = std::ssize(places);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (bases[entries[i].level] != *basis) continue;
      cells_.push_back(entries[i].index);
      places.push_back(wire_.data() + offsets[i]);
    }
    if (std::ssize(places) == first) continue;
    const WireBasis& wire = nodal ? whole : **basis;
    runs_.push_back({first, std::ssize(places) - first, {device, wire, values, side, stream}});
  }
  places_ = Buffer<Real*>(device, places, what, stream);
}

template <class Real>
Messages Mailbox<Real>::messages() {
  return layout_.at(pinned_ ? pinned_.get() : wire_.data());
}

template <class Real>
void Mailbox<Real>::pack(const Real* const* multipoles, Stream stream) {
  for (Run& run : runs_) {
    run.codec.run(multipoles + run.first, places_.data() + run.first, run.count, stream);
  }
  if (pinned_) runtime::copy(pinned_.get(), wire_.data(), wire_.bytes(), stream);
}

template <class Real>
void Mailbox<Real>::unpack(Real* const* multipoles, Stream stream) {
  if (pinned_) runtime::copy(wire_.data(), pinned_.get(), wire_.bytes(), stream);
  for (Run& run : runs_) {
    run.codec.run(places_.data() + run.first, multipoles + run.first, run.count, stream);
  }
}

template class Mailbox<float>;
template class Mailbox<double>;

}  // namespace farfold::detail
