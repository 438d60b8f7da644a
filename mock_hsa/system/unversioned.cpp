// libhsa-runtime64.so has no code, only that SONAME and a dependency on the drop-in.
//
// LLVM's OpenMP runtime opens the unversioned name. A link to the drop-in would lose to the
// caller's RPATH, but a library that is already loaded under the name always wins, and dlsym on it
// reaches its dependencies.
