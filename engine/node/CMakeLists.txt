# The addon takes its headers from npm, so it is left out until `npm ci` has run in this folder.
set(modules ${CMAKE_CURRENT_SOURCE_DIR}/node_modules)
if(NOT EXISTS ${modules}/node-addon-api)
  return()
endif()

add_library(feedlog_node MODULE EXCLUDE_FROM_ALL addon/addon.cpp)
set_target_properties(feedlog_node PROPERTIES UNITY_BUILD OFF CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
target_include_directories(feedlog_node SYSTEM
  PRIVATE ${modules}/node-addon-api ${modules}/node-api-headers/include)
target_compile_definitions(feedlog_node
  PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_link_libraries(feedlog_node PRIVATE feedlog::c)
# The library's threads call this code, so the end of a worker thread must not unload it.
target_link_options(feedlog_node PRIVATE -s LINKER:-z,nodelete)
