// The extension module `tautomer._core`. python/tautomer/_core.pyi documents it.
#include "binding.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro declares the parameter.
NB_MODULE(_core, module) {
  namespace python = tautomer::python;
  // PyTorch's caches and tracebacks keep objects alive past the interpreter's exit.
  nanobind::set_leak_warnings(false);
  module.attr("VERSION") = TAUTOMER_VERSION;
  const nanobind::exception<python::Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "tautomer";
  python::BindGraph(module);
  python::BindInterpreter(module);
  python::BindOnnx(module);
  python::BindOptimize(module);
  python::BindAten(module);
}
