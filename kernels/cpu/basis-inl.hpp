// The change of basis. loops.cpp includes it once for each instruction set.

namespace farfold::detail::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE Vector<T> load_slot(const T* work, std::ptrdiff_t slot) {
  return hn::Load(Tag<T>(), work + slot * lanes<T>);
}

template <class T>
HWY_INLINE void store_slot(Vector<T> value, T* work, std::ptrdiff_t slot) {
  hn::Store(value, Tag<T>(), work + slot * lanes<T>);
}

/// Each round moves the lowest bit of an element's index to the top.
template <class T, int Rounds = std::countr_zero(unsigned{lanes<T>})>
HWY_INLINE void transpose([[maybe_unused]] Vector<T> (&v)[lanes<T>]) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Rounds > 0) {
    Vector<T> next[lanes<T>];
    FARFOLD_UNROLL
    for (int i = 0; i < lanes<T> / 2; ++i) {
      next[i] = hn::ConcatEven(Tag<T>(), v[2 * i + 1], v[2 * i]);
      next[i + lanes<T> / 2] = hn::ConcatOdd(Tag<T>(), v[2 * i + 1], v[2 * i]);
    }
    FARFOLD_UNROLL
    for (int i = 0; i < lanes<T>; ++i) v[i] = next[i];
    transpose<T, Rounds - 1>(v);
  }
#endif
}

/// Copies fewer values than a vector has.
template <class T>
HWY_NOINLINE void copy_part(const T* from, int count, T* to) {
  hn::SafeCopyN(count, Tag<T>(), from, to);
}

/// Lanes beyond the last row repeat it.
template <class T>
void read_inputs(BasisRows<T> rows, int inputs, T* work) {
  const Tag<T> d;
  HWY_ALIGN T ends[lanes<T>][lanes<T>] = {};
  const int whole = inputs / lanes<T> * lanes<T>;
  const T* from[lanes<T>];
  for (std::size_t r = 0; r < lanes<T>; ++r) {
    from[r] = rows[std::min(r, rows.size() - 1)].input;
    if (whole < inputs) copy_part(from[r] + whole, inputs - whole, ends[r]);
  }
  for (int first = 0; first < inputs; first += lanes<T>) {
    Vector<T> v[lanes<T>];
    FARFOLD_UNROLL
    for (int r = 0; r < lanes<T>; ++r) {
      v[r] = hn::LoadU(d, first < whole ? from[r] + first : ends[r]);
    }
    transpose<T>(v);
    FARFOLD_UNROLL
    for (int i = 0; i < lanes<T>; ++i) store_slot(v[i], work, Slots::input(first + i));
  }
}

/// Turns each square of slots into a vector of each row.
template <class T>
void transpose_outputs(T* slots, int outputs) {
  for (int first = 0; first < outputs; first += lanes<T>) {
    Vector<T> v[lanes<T>];
    FARFOLD_UNROLL
    for (int i = 0; i < lanes<T>; ++i) v[i] = load_slot(slots, first + i);
    transpose<T>(v);
    FARFOLD_UNROLL
    for (int r = 0; r < lanes<T>; ++r) store_slot(v[r], slots, first + r);
  }
}

/// The row's vectors lie `lanes` slots apart.
template <class T>
HWY_INLINE void write_row(const T* slots, int outputs, bool add, T* to) {
  const Tag<T> d;
  const auto write = [&](int first, T* place) HWY_ATTR {
    const auto value = load_slot(slots, first);
    hn::StoreU(add ? hn::Add(value, hn::LoadU(d, place)) : value, d, place);
  };
  int first = 0;
  for (; first + lanes<T> <= outputs; first += lanes<T>) write(first, to + first);
  if (first == outputs) return;
  HWY_ALIGN T end[lanes<T>] = {};
  if (add) copy_part(to + first, outputs - first, end);
  write(first, end);
  copy_part(end, outputs - first, to + first);
}

/// Finds all places before the first store, since some CPUs hold each load back until the addresses
/// of earlier stores are known.
template <class T, std::size_t Count>
HWY_INLINE void scatter(const Vector<T> (&values)[Count], T* work,
                        const std::array<int, Count>& slots) {
  int places[Count];
  FARFOLD_UNROLL
  for (std::size_t i = 0; i < Count; ++i) places[i] = slots[i];
  FARFOLD_UNROLL
  for (std::size_t i = 0; i < Count; ++i) store_slot(values[i], work, places[i]);
}

template <class T>
void apply_butterflies(std::span<const Butterfly> butterflies, T* work) {
  for (const Butterfly& butterfly : butterflies) {
    Vector<T> v[8];
    FARFOLD_UNROLL
    for (int i = 0; i < 8; ++i) v[i] = load_slot(work, butterfly.from[i]);
    hadamard_vectors(v);
    scatter(v, work, butterfly.to);
  }
}

/// Walks over the caller's rows a line at a time, so that they arrive during the arithmetic.
template <class T>
class Prefetcher {
 public:
  Prefetcher(BasisRows<T> rows, bool inputs, int size)
      : rows_(rows), inputs_(inputs), size_(size) {}

  HWY_INLINE void step() {
    if (left_ <= 0) {
      if (rows_.empty()) return;
      next_ = inputs_ ? rows_[0].input : rows_[0].output;
      left_ = size_;
      rows_ = rows_.subspan(1);
    }
    hwy::Prefetch(next_ + size_ - left_);
    left_ -= line_size<T>;
  }

 private:
  BasisRows<T> rows_;
  bool inputs_;
  int size_;
  const T* next_ = nullptr;
  int left_ = 0;
};

template <class T>
void apply_blocks(const BasisChange<T>& change, T* work, Prefetcher<T> prefetcher) {
  const Tag<T> d;
  const T* weights = change.weights;
  for (const BasisBlock& block : change.blocks) {
    const std::span taps(change.taps + block.first_tap, block.tap_count);
    const auto sum_run = [&](std::size_t first,
                             Vector<T>(&run)[Tiles::basis_outputs]) FARFOLD_LAMBDA {
      FARFOLD_UNROLL
      for (auto& sum : run) sum = hn::Zero(d);
      for (const int tap : taps.subspan(first, std::min(Tiles::basis_run, taps.size() - first))) {
        prefetcher.step();
        const auto value = load_slot(work, tap);
        FARFOLD_UNROLL
        for (auto& sum : run) sum = hn::MulAdd(hn::Set(d, *weights++), value, sum);
      }
    };
    Vector<T> sums[Tiles::basis_outputs];
    sum_run(0, sums);
    for (std::size_t first = Tiles::basis_run; first < taps.size(); first += Tiles::basis_run) {
      Vector<T> run[Tiles::basis_outputs];
      sum_run(first, run);
      FARFOLD_UNROLL
      for (int i = 0; i < Tiles::basis_outputs; ++i) sums[i] = hn::Add(sums[i], run[i]);
    }
    scatter(sums, work, block.to);
  }
}

template <class T>
void change_rows(BasisChange<T> change, BasisRows<T> rows, bool add, std::byte* memory) {
  const auto [inputs, outputs] = change.slots;
  T* const work = reinterpret_cast<T*>(memory);
  T* const results = work + change.slots.output(0) * lanes<T>;
  const auto next_group = [&] { return rows.first(std::min<std::size_t>(lanes<T>, rows.size())); };
  store_slot(hn::Zero(Tag<T>()), work, Slots::zero);
  while (!rows.empty()) {
    const auto group = next_group();
    rows = rows.subspan(group.size());
    read_inputs(group, inputs, work);
    apply_butterflies(change.before, work);
    // The longer side holds the nodal values, which come from main memory.
    apply_blocks(change, work,
                 inputs > outputs ? Prefetcher<T>(next_group(), true, inputs)
                                  : Prefetcher<T>(group, false, outputs));
    apply_butterflies(change.after, work);
    transpose_outputs(results, outputs);
    for (std::size_t r = 0; r < group.size(); ++r) {
      write_row(results + r * lanes<T>, outputs, add, group[r].output);
    }
  }
}

}  // namespace
}  // namespace farfold::detail::cpu::HWY_NAMESPACE
