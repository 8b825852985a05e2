file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(feedlog_c SHARED ${sources})
unite_by_folder(feedlog_c)
add_library(feedlog::c ALIAS feedlog_c)
set_target_properties(feedlog_c PROPERTIES
  EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>
  OUTPUT_NAME feedlog VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(feedlog_c
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(feedlog_c PRIVATE FEEDLOG_VERSION="${PROJECT_VERSION}")
target_link_libraries(feedlog_c PRIVATE feedlog::engine feedlog_internal Boost::json)
# An open log has threads that run this code, so `dlclose` must not unload it.
target_link_options(feedlog_c PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
