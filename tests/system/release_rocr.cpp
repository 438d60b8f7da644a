// Only to be read: the exports by which a file is taken for the ROCr of ROCm 6.4.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void hsa_amd_signal_wait_all() {}
