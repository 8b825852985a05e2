find_package(Catch2 REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)
find_package(rapidcheck REQUIRED)
pkg_check_modules(lmdb REQUIRED IMPORTED_TARGET lmdb)
include(Catch)

# Test code spends its time in the libraries, so optimising it only slows the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
set_source_files_properties(support/main.cpp durability/shim.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC feedlog::engine feedlog_internal Catch2::Catch2 fmt::fmt PRIVATE OpenSSL::SSL)
target_compile_definitions(test_support PUBLIC CATCH_MAJOR=${Catch2_VERSION_MAJOR})

# A test tagged [unsanitized] says why it cannot run under a sanitizer. ThreadSanitizer gets only
# the tests tagged [threads], so test files that have none are not built for it.
if(FEEDLOG_SANITIZE STREQUAL thread)
  set(selection "[threads]~[unsanitized]")
elseif(FEEDLOG_SANITIZE)
  set(selection "~[unsanitized]")
endif()

function(keep_concurrent list)
  foreach(source IN LISTS ${list})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(STRINGS ${source} tags REGEX "\\[threads\\]")
    if(source MATCHES "_test\\.cpp$" AND NOT tags)
      list(REMOVE_ITEM ${list} ${source})
    endif()
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

# One program for each module, from every source file under the folder of that name.
function(add_suite name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(FEEDLOG_SANITIZE STREQUAL thread)
    keep_concurrent(sources)
  endif()
  add_executable(${name}_tests ${sources})
  unite_by_folder(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE test_support ${ARGN})
  catch_discover_tests(${name}_tests TEST_SPEC ${selection} TEST_PREFIX "${name}: "
    PROPERTIES TIMEOUT 300)
endfunction()

add_suite(engine Boost::json PkgConfig::lmdb rapidcheck)
target_include_directories(engine_tests PRIVATE ../engine/src)
set_source_files_properties(engine/compatibility/format_test.cpp PROPERTIES
  COMPILE_DEFINITIONS PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")

add_suite(http feedlog::http Boost::json OpenSSL::SSL)
target_include_directories(http_tests PRIVATE ../http ../http/src)
target_compile_definitions(http_tests PRIVATE FEEDLOG_VERSION="${PROJECT_VERSION}")

add_executable(test_peer peer/main.cpp peer/race.cpp)
target_include_directories(test_peer PRIVATE ../engine/src)
target_link_libraries(test_peer PRIVATE test_support)
add_dependencies(engine_tests test_peer)
target_compile_definitions(engine_tests PRIVATE TEST_PEER="$<TARGET_FILE:test_peer>")

add_suite(c feedlog::c)

if(FEEDLOG_SANITIZE STREQUAL thread)
  return()
endif()

enable_language(C)
add_executable(example_follow ../docs/examples/follow.c)
set_target_properties(example_follow PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
target_compile_options(example_follow PRIVATE -Wpedantic)
target_link_libraries(example_follow PRIVATE feedlog::c Threads::Threads)
if(FEEDLOG_SANITIZE)
  # The library needs the sanitizers' runtime for C++.
  set_target_properties(example_follow PROPERTIES LINKER_LANGUAGE CXX)
endif()
add_dependencies(c_tests example_follow feedlog)
target_compile_definitions(c_tests PRIVATE FEEDLOG_PROGRAM="$<TARGET_FILE:feedlog>"
  C_EXAMPLE="$<TARGET_FILE:example_follow>" C_LIBRARY="$<TARGET_FILE:feedlog_c>"
  C_HEADER="${PROJECT_SOURCE_DIR}/engine/c/include/feedlog.h")

string(COMPARE NOTEQUAL "${FEEDLOG_SANITIZE}" "" is_sanitized)
add_suite(fuzz fuzz_targets)
target_include_directories(fuzz_tests PRIVATE ../engine/src)
target_compile_definitions(fuzz_tests PRIVATE FUZZ_CORPUS="${PROJECT_SOURCE_DIR}/fuzz/corpus"
  IS_SANITIZED=$<IF:$<BOOL:${is_sanitized}>,true,false>)

add_subdirectory(docs)

# The command line and the server are tested in the static program, where there is one. The other
# suites, and the sanitizers, run the program that uses the system's libraries.
set(program feedlog)
if(TARGET feedlog_static)
  set(program feedlog_static)
endif()

add_suite(tools feedlog::http)
add_dependencies(tools_tests feedlog ${program})
target_compile_definitions(tools_tests PRIVATE FEEDLOG_PROGRAM="$<TARGET_FILE:${program}>"
  DYNAMIC_PROGRAM="$<TARGET_FILE:feedlog>")

set_source_files_properties(tools/clock_test.cpp tools/manual_test.cpp PROPERTIES
  COMPILE_DEFINITIONS PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")

file(GLOB broker_sources CONFIGURE_DEPENDS brokers/*.cpp)
add_library(test_brokers STATIC ${broker_sources})
target_link_libraries(test_brokers PRIVATE Boost::json OpenSSL::Crypto PUBLIC test_support
  PkgConfig::nats PkgConfig::redis PkgConfig::postgres PkgConfig::rabbitmq PkgConfig::kafka)
target_compile_definitions(test_brokers PUBLIC BRIDGE_PROGRAM="$<TARGET_FILE:feedlog-bridge>"
  PRIVATE KAFKA_GATEWAY="${CMAKE_CURRENT_SOURCE_DIR}/interop/kafka_gateway.js")
add_dependencies(test_brokers feedlog-bridge)

# The bridge's tests run on one server of the system's NATS. Those tagged [replicas] run on clusters
# instead, and a tag such as [nats-2.10] names the oldest version that has what a test needs.
function(discover_on_nats version tags)
  catch_discover_tests(bridge_tests TEST_SPEC "[replicas]${tags}"
    TEST_PREFIX "bridge on NATS ${version}: "
    PROPERTIES TIMEOUT 300 ENVIRONMENT NATS_CLUSTER=nats-server-${version})
endfunction()

block()
  string(APPEND selection "~[replicas]~[rabbitmq]")
  add_suite(bridge test_brokers)
endblock()
# RabbitMQ takes seconds to start, so the tests that need it run in one process and share a server.
set(name "bridge: the tests of every broker, and those of RabbitMQ")
add_test(NAME ${name} COMMAND bridge_tests [rabbitmq])
set_tests_properties(${name} PROPERTIES TIMEOUT 900 COST 300)
discover_on_nats(2.10 "~[nats-2.11]${selection}")
# NATS 2.9 would show a sanitizer no other code.
if(NOT FEEDLOG_SANITIZE)
  discover_on_nats(2.9 "~[nats-2.10]~[nats-2.11]")
endif()
add_dependencies(bridge_tests feedlog)
target_compile_definitions(bridge_tests PRIVATE FEEDLOG_PROGRAM="$<TARGET_FILE:feedlog>"
  BRIDGE_PAGE="${PROJECT_SOURCE_DIR}/docs/bridge.md"
  GROWING_PAGE="${PROJECT_SOURCE_DIR}/docs/growing.md"
  NATS_ACCOUNTS="${CMAKE_CURRENT_SOURCE_DIR}/interop/nats_accounts.js")

# This suite replaces system calls that the sanitizers replace too.
if(NOT FEEDLOG_SANITIZE)
  add_suite(durability)
  add_dependencies(durability_tests feedlog)
  target_include_directories(durability_tests PRIVATE ../engine/src)
  target_compile_definitions(durability_tests PRIVATE FEEDLOG_PROGRAM="$<TARGET_FILE:feedlog>"
    FORMAT1_SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/engine/compatibility/format1.feedlog.gz")
endif()

if(NOT FEEDLOG_SANITIZE)
  add_subdirectory(install)
  add_test(NAME "layers: every include follows the order of folders in docs/architecture.md"
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/layers.py)
endif()

function(add_interop script sentence)
  add_test(NAME "interop: ${sentence}"
    COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/interop/${script}.js $<TARGET_FILE:${program}>)
  set_tests_properties("interop: ${sentence}" PROPERTIES TIMEOUT 300)
endfunction()

add_interop(github_webhooks
  "GitHub webhook payloads make the round trip through the CloudEvents SDK")
add_interop(webhooks "webhooks are signed as GitHub, Stripe and Standard Webhooks sign them")
add_interop(openapi "the OpenAPI document is valid and describes the server's answers")
add_interop(streams_nginx_tls "both kinds of stream work through nginx and over TLS")

# These would show a sanitizer little that is new, and it would spoil the measure of memory.
if(NOT FEEDLOG_SANITIZE)
  add_interop(streams_restart "EventSource and ws get every event once across restarts")
  add_interop(streams_slow_client "clients that stop reading cost little memory and lose nothing")
  add_interop(nginx_cache "nginx caches full public pages and no others")
  add_interop(status_page "Chromium drives the status page")
  add_interop(status_page_operator "an operator finds and fixes failed events on the status page")
endif()
