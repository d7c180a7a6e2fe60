# For find_package(timeline). Defines, for each part that is installed:
#
#   timeline::timeline, timeline::timeline_static    the core
#   timeline::service, timeline::service_static      the service
#   timeline::lua                                    the Lua binding, with a static Lua 5.4

get_filename_component(_timeline_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_timeline_lib "${_timeline_here}/../.." ABSOLUTE)
get_filename_component(_timeline_include "${_timeline_here}/@to_prefix/include" ABSOLUTE)

function(_timeline_import name kind file links)
  if(EXISTS "${_timeline_lib}/${file}" AND NOT TARGET timeline::${name})
    add_library(timeline::${name} ${kind} IMPORTED)
    set_target_properties(timeline::${name} PROPERTIES
      IMPORTED_LOCATION "${_timeline_lib}/${file}"
      INTERFACE_INCLUDE_DIRECTORIES "${_timeline_include}"
      INTERFACE_LINK_LIBRARIES "${links}"
      INTERFACE_COMPILE_OPTIONS "${ARGN}")
  endif()
endfunction()

_timeline_import(timeline SHARED libtimeline.so.@soversion "")
_timeline_import(timeline_static STATIC libtimeline.a "jansson;z;pthread;m")
_timeline_import(service SHARED libtimeline-service.so.@soversion timeline::timeline)
_timeline_import(service_static STATIC libtimeline-service.a "timeline::timeline_static;websockets")
_timeline_import(lua STATIC libtimeline-lua.a "timeline::service;@lua_libs" @lua_cflags)

foreach(_timeline_part IN LISTS timeline_FIND_COMPONENTS)
  if(TARGET timeline::${_timeline_part})
    set(timeline_${_timeline_part}_FOUND TRUE)
  elseif(timeline_FIND_REQUIRED_${_timeline_part})
    set(timeline_FOUND FALSE)
    set(timeline_NOT_FOUND_MESSAGE "libtimeline was installed without its ${_timeline_part} part")
  endif()
endforeach()
