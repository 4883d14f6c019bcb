# Tells someone who runs `pip install` of all that is missing at once, by its Debian package.
set(missing "")
foreach(pair absl/base/config.h:libabsl-dev boost/graph/adjacency_list.hpp:libboost-graph-dev
             CLI/CLI.hpp:libcli11-dev unicode/ucnv.h:libicu-dev onnx/onnx_pb.h:libonnx-dev
             google/protobuf/message.h:libprotobuf-dev toml++/toml.h:libtomlplusplus-dev
             zip.h:libzip-dev nlohmann/json.hpp:nlohmann-json3-dev)
  string(REPLACE ":" ";" pair ${pair})
  list(POP_FRONT pair header package)
  unset(folder)
  find_path(folder ${header} NO_CACHE)
  if(NOT folder)
    string(APPEND missing " ${package}")
  endif()
endforeach()
find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  string(APPEND missing " pkg-config")
endif()
if(missing)
  message(FATAL_ERROR "Tautomer is compiled on this machine, which lacks some libraries. "
                      "On Debian or Ubuntu:\n  sudo apt-get install${missing} protobuf-compiler\n")
endif()
