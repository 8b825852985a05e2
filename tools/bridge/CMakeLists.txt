pkg_check_modules(brokers IMPORTED_TARGET GLOBAL libnats>=3.4 hiredis)
if(NOT brokers_FOUND)
  message(STATUS "feedlog-bridge is left out, since it needs nats.c and hiredis")
  return()
endif()

find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(feedlog-bridge ${sources})
unite_by_folder(feedlog-bridge)
target_include_directories(feedlog-bridge PRIVATE .)
target_link_libraries(feedlog-bridge PRIVATE feedlog_tools feedlog_wire Boost::json Boost::url PkgConfig::brokers)
