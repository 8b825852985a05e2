find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(feedlog_bench ${sources})
target_link_libraries(feedlog_bench PRIVATE feedlog::engine benchmark::benchmark_main fmt::fmt)

# Fails if a benchmark breaks, never on a time.
add_test(NAME "bench: every benchmark runs" COMMAND feedlog_bench --benchmark_min_time=0.01)
set_tests_properties("bench: every benchmark runs" PROPERTIES
  FAIL_REGULAR_EXPRESSION "ERROR OCCURRED")
