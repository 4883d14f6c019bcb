// What the parts of the extension module `tautomer._core` share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tautomer/tensor.h"

namespace tautomer::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Reaches Python as `tautomer.Error`.
class Error : public std::runtime_error {
 public:
  explicit Error(const absl::Status& status) : std::runtime_error(std::string(status.message())) {}
};

inline void Check(const absl::Status& status) {
  if (!status.ok()) throw Error(status);
}

template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Any contiguous object with the buffer protocol or DLPack.
using Buffer = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

// Shares the buffer's memory.
absl::StatusOr<Tensor> BorrowTensor(Type type, Buffer buffer);
// A copy of the elements of the constant `name`.
nb::bytearray LoadBytes(const std::string& name, const std::shared_ptr<const TensorLoader>& data);

void BindAten(nb::module_& module);
void BindGraph(nb::module_& module);
void BindInterpreter(nb::module_& module);
void BindOnnx(nb::module_& module);
void BindOptimize(nb::module_& module);

}  // namespace tautomer::python
