// Messages that cannot simply go to standard error. The launcher prints them when its program has
// ended, however it ends.
#pragma once

#include <string_view>

namespace hsarr {

// Names the file, if there is a launcher, to which such messages are appended.
constexpr const char* kMessagesVariable = "HSARR_MESSAGE_FILE";

// Returns false if there is no launcher to take it.
bool report_at_end(std::string_view message);

// Keeps the launcher waiting for as long as this process lives, even as a daemon that has closed
// its files, so that its verdict counts.
void hold_launcher();

// From now on this library's report() writes only to the file that is standard error now, since a
// program that closes every descriptor gets number 2 back for a file of its own. Otherwise the
// message waits for the end.
void pin_standard_error();

}  // namespace hsarr
