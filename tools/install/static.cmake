# The static program, and the C library with its dependencies inside. Both are linked from the
# objects of the usual build.
#
# Debian's archives will not do for five libraries, so those are compiled from the sources that
# `./dev package` fetches. wslay and fmt have no archive, xxHash's lacks the choice of instructions
# at run time, and those of LMDB and RE2 cannot go into a shared library.

set(from ${FEEDLOG_LIBRARY_SOURCES})
file(GLOB sources ${from}/wslay/lib/*.c ${from}/re2/re2/*.cc)
list(APPEND sources ${from}/re2/util/rune.cc ${from}/re2/util/strutil.cc
  ${from}/lmdb/libraries/liblmdb/mdb.c ${from}/lmdb/libraries/liblmdb/midl.c
  ${from}/xxhash/xxhash.c ${from}/fmtlib/src/format.cc)
if(FEEDLOG_XXH_DISPATCH)
  list(APPEND sources ${from}/xxhash/xxh_x86dispatch.c)
endif()
add_library(feedlog_libraries STATIC EXCLUDE_FROM_ALL ${sources})
set_target_properties(feedlog_libraries PROPERTIES UNITY_BUILD OFF POSITION_INDEPENDENT_CODE ON
  COMPILE_OPTIONS "-w;-ffunction-sections;-fno-semantic-interposition"
  COMPILE_WARNING_AS_ERROR OFF CXX_STANDARD 17)
target_include_directories(feedlog_libraries PRIVATE ${from}/re2)
target_compile_definitions(feedlog_libraries PRIVATE HAVE_ARPA_INET_H HAVE_NETINET_IN_H)

# Debian's source of RE2 has no Unicode tables, so its archive supplies them.
set(engine_archives $<TARGET_FILE:feedlog_engine> feedlog_libraries
  -l:libre2.a -l:libboost_json.a -l:libboost_url.a -l:libz.a -l:libzstd.a)

add_library(feedlog_c_static SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:feedlog_c>)
add_dependencies(feedlog_c_static feedlog_engine)
set_target_properties(feedlog_c_static PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME feedlog
  SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static)
target_link_libraries(feedlog_c_static PRIVATE ${engine_archives})
target_link_options(feedlog_c_static PRIVATE $<TARGET_PROPERTY:feedlog_c,LINK_OPTIONS>
  -s -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:-z,defs)

add_executable(feedlog_static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:feedlog>)
add_dependencies(feedlog_static feedlog_tools)
set_target_properties(feedlog_static PROPERTIES LINKER_LANGUAGE CXX
  OUTPUT_NAME feedlog-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(feedlog_static PRIVATE feedlog_static_system
  $<TARGET_FILE:feedlog_tools> $<TARGET_FILE:feedlog_http> ${engine_archives}
  -l:libssl.a -l:libcrypto.a)
# The linker warns that name lookups need shared modules, which static_system.cpp rules out.
target_link_options(feedlog_static PRIVATE -static-pie -s LINKER:--gc-sections
  LINKER:-z,pack-relative-relocs
  LINKER:--wrap=X509_get_default_cert_file)

# The licences of Boost and of GCC's runtime ask for no notice with a binary.
set(notices ${PROJECT_BINARY_DIR}/feedlog-${PROJECT_VERSION}-notices.txt)
file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
set(text "feedlog\n\n${licence}\nIts static builds hold some or all of the libraries below.\n")
string(APPEND text "Debian has their sources. To link another C library, build feedlog from its own.\n")
foreach(file doc/libc6/copyright doc/liblmdb-dev/copyright doc/libre2-dev/copyright
    doc/libxxhash-dev/copyright doc/libfmt-dev/copyright doc/zlib1g-dev/copyright
    doc/libzstd-dev/copyright doc/libssl-dev/copyright doc/libwslay-dev/copyright
    doc/libcli11-dev/copyright doc/libtomlplusplus-dev/copyright
    common-licenses/Apache-2.0 common-licenses/LGPL-2.1)
  file(READ /usr/share/${file} notice)
  string(APPEND text "\n======== ${file}\n\n${notice}")
endforeach()
file(WRITE ${notices}.new "${text}")
file(COPY_FILE ${notices}.new ${notices} ONLY_IF_DIFFERENT)
file(REMOVE ${notices}.new)
