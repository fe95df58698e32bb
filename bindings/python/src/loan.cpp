#include "loan.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <nanobind/stl/shared_ptr.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <type_traits>

namespace farfold::python {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>);

constexpr int host = -1;
constexpr int gradient_axis = 3;
constexpr int hessian_axis = 6;

PyArray_Descr* descriptor(const Terms& terms) {
  return reinterpret_cast<PyArray_Descr*>(terms.dtype.ptr());
}

nb::dlpack::dtype dlpack_type(const PyArray_Descr* type) {
  using Code = nb::dlpack::dtype_code;
  return {static_cast<std::uint8_t>(type->kind == 'c' ? Code::Complex : Code::Float),
          static_cast<std::uint8_t>(8 * PyDataType_ELSIZE(type)), 1};
}

bool is_in(const Input& array, int place) {
  if (place == host) return array.device_type() == nb::device::cpu::value;
  return array.device_type() == nb::device::cuda::value && array.device_id() == place;
}

nb::object to_tuple(std::span<const std::int64_t> lengths) {
  nb::object tuple = checked(PyTuple_New(std::ssize(lengths)));
  for (Py_ssize_t axis = 0; axis < std::ssize(lengths); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(lengths[axis]).release().ptr());
  }
  return tuple;
}

}  // namespace

bool truth(Maybe value) {
  if (!value || value->is(Py_False)) return false;
  return value->is(Py_True) || nb::bool_(*value);
}

Loan::Loan(const Terms& terms, Turns& turns, Maybe stream)
    : terms_(terms), turns_(turns), stream_given_(stream.has_value()) {
  if (stream) stream_ = nb::cast<StreamHandle>(call_python(terms.stream_handle, *stream));
}

Memory Loan::read(Maybe array, int side, int last) { return borrow(array, side, last, false); }

AnyPoints Loan::read_points(Maybe array, int side) {
  const Memory memory = read(array, side);
  require(sides_ == 0);
  if (!fits_) return {};
  const auto axes = static_cast<std::size_t>(shape_of(side, 0).lengths[1]);
  return descriptor(terms_)->type_num == NPY_FLOAT ? any_points<float>(memory, axes)
                                                   : any_points<double>(memory, axes);
}

Memory Loan::update(Maybe array, int side, int last) {
  const Memory memory = borrow(array, side, last, true);
  if (fits_) results_.at(result_count_++) = nb::borrow(*array);
  return memory;
}

Memory Loan::write(Maybe out, int side, int last) {
  if (out || !fits_) return update(out, side, last);
  results_are_new_ = true;
  return make(shape_of(side, last), results_.at(result_count_++));
}

InputMemory Loan::read_fields(Maybe charges, Maybe dipoles, int side) {
  InputMemory fields;
  if (charges || !dipoles) fields[0] = read(charges, side);
  if (dipoles) fields[1] = read(dipoles, side, gradient_axis);
  return fields;
}

OutputMemory Loan::write_fields(Maybe out, Maybe gradient, Maybe hessian, int side) {
  const bool with_gradient = truth(gradient), with_hessian = truth(hessian);
  const Py_ssize_t count = 1 + static_cast<int>(with_gradient) + static_cast<int>(with_hessian);
  const bool is_tuple = out && PyTuple_CheckExact(out->ptr());
  OutputMemory fields;
  require(!out || count == (is_tuple ? PyTuple_GET_SIZE(out->ptr()) : 1));
  if (!fits_) return fields;

  Py_ssize_t taken = 0;
  const auto next = [&] { return is_tuple ? Maybe(PyTuple_GET_ITEM(out->ptr(), taken++)) : out; };
  fields[0] = write(next(), side);
  if (with_gradient) fields[1] = write(next(), side, gradient_axis);
  if (with_hessian) fields[2] = write(next(), side, hessian_axis);
  return fields;
}

bool Loan::begin() {
  if (!fits_ || !library_.is_valid() || immutable_) return fits_;
  if (!results_are_new_) {
    for (std::size_t i = 0; i < result_count_; ++i)
      call_python(library_.attr("mark_written"), results_[i]);
  }
  if (terms_.place == host) return true;

  const auto current =
      nb::cast<StreamHandle>(call_python(library_.attr("current_stream"), terms_.place));
  if (!stream_given_) stream_ = current;
  if (stream_ != current && !is_capturing(turns_.device(), stream_)) {
    turns_.order(stream_, current);
    follower_ = current;
  }
  return true;
}

Memory Loan::borrow(Maybe array, int side, int last, bool written) {
  require(array.has_value());
  if (!fits_) return {};
  const bool is_first = type_ == nullptr;
  if (is_first) adopt_library_of(*array);

  std::optional<Dense> dense;
  if (Py_TYPE(array->ptr()) == type_) {
    dense = library_.is_valid() ? borrow_foreign(*array, written) : borrow_numpy(*array, written);
  }
  Shape shape = shape_of(side, last);
  if (dense && is_first && dense->shape.size() == shape.axes + 1) {
    sides_ = dense->shape.front();
    shape = shape_of(side, last);
  }
  fits_ = dense && std::ranges::equal(dense->shape, shape.span());
  return fits_ ? Memory(dense->data, bytes_of(shape)) : Memory();
}

// Reads the array's fields in place: the buffer protocol runs much code, which may all be cold.
std::optional<Loan::Dense> Loan::borrow_numpy(nb::handle array, bool written) const {
  auto* numpy = reinterpret_cast<PyArrayObject*>(array.ptr());
  if (terms_.place != host || PyArray_TYPE(numpy) != descriptor(terms_)->type_num ||
      !PyArray_ISCARRAY_RO(numpy) || (written && !PyArray_ISWRITEABLE(numpy))) {
    return std::nullopt;
  }
  return Dense{PyArray_DATA(numpy),
               {PyArray_DIMS(numpy), static_cast<std::size_t>(PyArray_NDIM(numpy))}};
}

std::optional<Loan::Dense> Loan::borrow_foreign(nb::handle array, bool written) {
  if (written && immutable_) return std::nullopt;
  nb::object offered;
  try {
    offered = call_python(library_.attr("offer"), array, terms_.place, stream_);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return std::nullopt;
  }
  Input& tensor = tensors_.at(tensor_count_++);
  if (offered.is_none() || !nb::try_cast(offered, tensor, false) || !is_in(tensor, terms_.place) ||
      tensor.dtype() != dlpack_type(descriptor(terms_))) {
    return std::nullopt;
  }
  return Dense{const_cast<void*>(tensor.data()), {tensor.shape_ptr(), tensor.ndim()}};
}

void Loan::adopt_library_of(nb::handle array) {
  type_ = Py_TYPE(array.ptr());
  if (type_ == &PyArray_Type) return;
  library_ = call_python(terms_.library_of, array);
  immutable_ = nb::cast<bool>(library_.attr("immutable"));
}

Memory Loan::make(const Shape& shape, nb::object& result) {
  if (!library_.is_valid()) {
    result = checked(PyArray_SimpleNew(static_cast<int>(shape.axes), shape.lengths.data(),
                                       descriptor(terms_)->type_num));
    return {PyArray_DATA(reinterpret_cast<PyArrayObject*>(result.ptr())), bytes_of(shape)};
  }
  const nb::object lengths = to_tuple(shape.span());
  nb::object address;
  if (immutable_) {
    const nb::tuple kind = nb::make_tuple(lengths, terms_.dtype, terms_.place);
    const auto spare =
        nb::cast<nb::tuple>(call_python(terms_.spares.attr("take"), library_, kind, stream_));
    result = spare[0];
    address = spare[1];
  } else {
    result = call_python(library_.attr("empty"), lengths, terms_.dtype, terms_.place);
    address = call_python(library_.attr("address"), result);
  }
  return {to_pointer(nb::cast<std::uintptr_t>(address)), bytes_of(shape)};
}

Loan::Shape Loan::shape_of(int side, int last) const {
  Shape shape;
  const auto append = [&](std::int64_t length) { shape.lengths.at(shape.axes++) = length; };
  if (sides_ != 0) append(sides_);
  PyObject* const lengths = PyTuple_GET_ITEM(terms_.shapes.ptr(), side);
  for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(lengths); ++axis) {
    append(PyLong_AsSsize_t(PyTuple_GET_ITEM(lengths, axis)));
  }
  if (last != 0) append(last);
  return shape;
}

std::size_t Loan::bytes_of(const Shape& shape) const {
  std::int64_t bytes = PyDataType_ELSIZE(descriptor(terms_));
  for (const std::int64_t length : shape.span()) bytes *= length;
  return static_cast<std::size_t>(bytes);
}

void Loan::end(bool succeeded) {
  if (follower_) turns_.order(*follower_, stream_);
  if (!immutable_ || !fits_ || terms_.place == host) return;
  try {
    if (succeeded) call_python(terms_.spares.attr("restock"), terms_.place, stream_);
  } catch (...) {
    wait_for(turns_.device(), stream_);
    throw;
  }
  wait_for(turns_.device(), stream_);
}

nb::object Loan::results() {
  if (!fits_) return nb::none();
  if (result_count_ == 0) return nb::tuple();
  if (result_count_ == 1) return std::move(results_[0]);
  if (result_count_ == 2) return nb::make_tuple(results_[0], results_[1]);
  return nb::make_tuple(results_[0], results_[1], results_[2]);
}

void bind_loan(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  nb::class_<Lock>(module, "Lock")
      .def(nb::init<>())
      .def("__enter__", &Lock::lock)
      .def("__exit__", [](Lock& self, Maybe, Maybe, Maybe) { self.unlock(); });

  using Object = nb::object;
  nb::class_<Terms>(module, "Terms")
      .def(nb::init<std::shared_ptr<Lock>, Object, int, Object, Object, Object>())
      .def_rw("shapes", &Terms::shapes);
}

}  // namespace farfold::python
