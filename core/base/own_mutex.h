// A lock of hsarr's own, which is no part of the program's schedule.
//
// The chooser (core/chooser) never switches threads where one is taken, or while one is held. So
// its holder must not wait for another thread. The mark is in a field that glibc uses only for
// robust mutexes.
#pragma once

#include <pthread.h>

#include <mutex>

namespace hsarr {

class OwnMutex : public std::mutex {
 public:
  OwnMutex() { mark(native_handle()); }

  static void mark(pthread_mutex_t* mutex) { mutex->__data.__list.__next = tag(); }
  static bool is_marked(const pthread_mutex_t* mutex) {
    return mutex->__data.__list.__next == tag();
  }

 private:
  // "hsarr", which is no address.
  static __pthread_list_t* tag() { return reinterpret_cast<__pthread_list_t*>(0x6873617272000000); }
};

}  // namespace hsarr
