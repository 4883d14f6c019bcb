// Converts between tautomer::Attributes and a Python dict.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <map>
#include <string>

#include "tautomer/attributes.h"

template <>
struct nanobind::detail::type_caster<tautomer::Attributes> {
  using MapCaster = make_caster<std::map<std::string, tautomer::Attribute>>;
  NB_TYPE_CASTER(tautomer::Attributes, MapCaster::Name)

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    MapCaster map;
    if (!map.from_python(source, flags, cleanup)) return false;
    for (auto& [name, attribute] : map.value) value.Set(name, std::move(attribute));
    return true;
  }

  static handle from_cpp(const Value& attributes, rv_policy policy,
                         cleanup_list* cleanup) noexcept {
    return MapCaster::from_cpp(MapCaster::Value(attributes.begin(), attributes.end()), policy,
                               cleanup);
  }
};
