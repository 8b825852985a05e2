include(dependencies.cmake)
include(embed.cmake)

# What the bridge needs too. It is not installed: its objects go into feedlog::http.
file(GLOB sources CONFIGURE_DEPENDS wire/*.cpp)
add_library(feedlog_wire OBJECT ${sources})
unite_by_folder(feedlog_wire)
set_target_properties(feedlog_wire PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(feedlog_wire PUBLIC .)
target_link_libraries(feedlog_wire
  PUBLIC feedlog::engine feedlog_internal
  PRIVATE Boost::json Boost::url fmt::fmt OpenSSL::SSL Threads::Threads)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(feedlog_http STATIC ${sources})
unite_by_folder(feedlog_http)
set_target_properties(feedlog_http PROPERTIES POSITION_INDEPENDENT_CODE ON)
embed_files(feedlog_http page)
add_library(feedlog::http ALIAS feedlog_http)
target_include_directories(feedlog_http
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(feedlog_http
  PUBLIC feedlog::engine
  PRIVATE $<BUILD_INTERFACE:feedlog_wire>
    Boost::json Boost::url fmt::fmt OpenSSL::SSL Threads::Threads feedlog::wslay)
