find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)

# The checks spend their time in the libraries, so optimising them only slows the build.
add_compile_options(-O0)

file(GLOB sources CONFIGURE_DEPENDS damaged_sample.cpp oracle.cpp sample_file.cpp targets/*.cpp)
add_library(fuzz_targets STATIC ${sources})
unite_by_folder(fuzz_targets)
target_include_directories(fuzz_targets PUBLIC . PRIVATE ../engine/src ../http ../http/src)
target_link_libraries(fuzz_targets PUBLIC feedlog::http
  PRIVATE feedlog_bridge_formats feedlog_internal Boost::json fmt::fmt)

add_library(fuzz_entry OBJECT entry.cpp)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)

# The tests under AddressSanitizer share these libraries, which saves a build.
if(FEEDLOG_SANITIZE MATCHES address)
  target_compile_options(feedlog_engine PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(feedlog_http PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(feedlog_wire PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(feedlog_bridge_formats PRIVATE -fsanitize=fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
