// What the recorder remembers so that it need not ask again.
#include <gtest/gtest.h>

#include <cfenv>
#include <csignal>

#include "core/interpose/cpu_copies.h"
#include "core/interpose/signal_handlers.h"

namespace hsarr::interpose {
namespace {

std::atomic<int> answers_in_handler = 0;

TEST(ShortCuts, AHandlerIsKnownAlthoughItsThreadWasJustSeenOutsideOne) {
  const auto old = std::signal(SIGUSR1, [](int) {
    for (int i = 0; i < 2; ++i) answers_in_handler += is_in_signal_handler() ? 1 : 0;
  });
  std::feclearexcept(FE_ALL_EXCEPT);
  for (int round = 1; round <= 3; ++round) {
    EXPECT_FALSE(is_in_signal_handler());
    EXPECT_FALSE(is_in_signal_handler());
    raise(SIGUSR1);
    EXPECT_EQ(answers_in_handler, 2 * round);
  }
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  std::signal(SIGUSR1, old);
}

TEST(ShortCuts, APageWithAnyDeviceMemoryInItIsNoHostPage) {
  const auto at = [](uint64_t address) { return api::from_word<const void*>(address); };
  DeviceMap map;
  map.add_code({.identity = {RegionKind::code, 16}, .base = 0x7000, .is_in_device_memory = true});
  HostPages pages;
  pages.note(at(0x7100), map);
  pages.note(at(0x8100), map);
  EXPECT_FALSE(pages.has(at(0x7000)));
  EXPECT_TRUE(pages.has(at(0x8000)));
  EXPECT_FALSE(pages.has(at(0x9000)));
  pages.clear();
  EXPECT_FALSE(pages.has(at(0x8000)));
}

}  // namespace
}  // namespace hsarr::interpose
