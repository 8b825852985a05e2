# What feedlog::engine links. The installed package includes this file too, with a need of QUIET.
find_package(Boost 1.81 CONFIG ${feedlog_need} COMPONENTS json url)
find_package(fmt ${feedlog_need})
find_package(Threads ${feedlog_need})
find_package(PkgConfig ${feedlog_need})
# The journal, erasure and `verify` know the page layout of LMDB 0.9. Its next one starts with 0.9.70.
pkg_check_modules(feedlog_lmdb_re2_xxhash_zlib_zstd ${feedlog_need} IMPORTED_TARGET
  lmdb>=0.9.24 lmdb<0.9.70 re2 libxxhash zlib libzstd)
set(feedlog_engine_imports
  Boost::json Boost::url fmt::fmt Threads::Threads PkgConfig::feedlog_lmdb_re2_xxhash_zlib_zstd)
