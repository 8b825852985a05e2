cmake_minimum_required(VERSION 3.25)
project(feedlog VERSION 0.1.0 DESCRIPTION "A durable event feed in one file" LANGUAGES CXX)

option(FEEDLOG_BUILD_TESTS "Build the tests and the benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

add_subdirectory(engine)
add_subdirectory(http)
add_subdirectory(tools)

if(FEEDLOG_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
