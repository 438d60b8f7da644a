#pragma once

#include <pthread.h>

#include <cerrno>

namespace hsarr {

// Around system calls that are made inside one of the program's calls. It must not find its errno
// changed, or be cancelled there.
class Undisturbed {
 public:
  Undisturbed() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  ~Undisturbed() {
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = errno_;
  }
  Undisturbed(const Undisturbed&) = delete;
  Undisturbed& operator=(const Undisturbed&) = delete;

 private:
  int errno_ = errno;
  int cancel_state_ = 0;
};

}  // namespace hsarr
