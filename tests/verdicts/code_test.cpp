// What is read from a kernel's code and name, and logs that outlive a rebuild.
#include <hsarr/api/value.h>

#include "core/code/mangled_name.h"
#include "core/code/module.h"
#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

const code::Kernel& kernel_in(const code::Module& module, const std::string& name) {
  return *std::ranges::find_if(module.kernels(), [&](const code::Kernel& kernel) {
    return code::short_name(kernel.name()).starts_with(name);
  });
}

// For each byte: x if it is surely used, ? if it may be, and . if it is not.
std::string use_of(const std::string& variant, const std::string& name) {
  code::Module module(read_file(code_path(variant)));
  std::string text;
  for (const gpu::Use use : module.argument_use(kernel_in(module, name))) {
    text += use == 0 ? '.' : (use & gpu::kSurelyUsed) != 0 ? 'x' : '?';
  }
  return text;
}

uint64_t fingerprint_of(const std::string& variant, const std::string& name) {
  code::Module module(read_file(code_path(variant)));
  return module.fingerprint(kernel_in(module, name));
}

TEST(KernelCode, ShowsWhichBytesOfItsArgumentsItUses) {
  EXPECT_EQ(use_of("original", "apply"), "xxxxxxxx.x");
  EXPECT_EQ(use_of("original", "padded"), "xxxxxxxx........x...xxxxxx......xxxxxxxx");
  EXPECT_EQ(use_of("original", "ignores"), "xxxxxxxx........");
  EXPECT_EQ(use_of("original", "indexed"), "xxxxxxxx" + std::string(32, '?') + "xxxx");
}

TEST(KernelCode, ThatCannotBeFollowedRulesNothingOut) {
  EXPECT_THAT(use_of("unoptimised", "padded"),
              testing::MatchesRegex("[x?]{8}.{8}[x?]...[x?]{6}.{6}[x?]{8}"));
  EXPECT_THAT(use_of("unoptimised", "apply"), testing::MatchesRegex("[x?]{8}[.?][x?]"));
  EXPECT_EQ(use_of("radeon", "ignores").substr(0, 8).find('.'), std::string::npos);
}

TEST(KernelCode, WritesEveryLaneAgainOnceASpillHasRestoredExec) {
  constexpr uint32_t kSaveExec = 0xbea221c1;     // s_or_saveexec_b64 s[34:35], -1
  constexpr uint32_t kRestoreExec = 0xbefe0122;  // s_mov_b64 exec, s[34:35]
  constexpr uint32_t kMove = 0x7e080306;         // v_mov_b32 v4, v6
  constexpr uint32_t kEnd = 0xbf810000;
  const std::array words{kSaveExec, kMove, kRestoreExec, kMove, kEnd};
  const auto graph = gpu::build_flow_graph({.processor = "gfx90a", .code = api::bytes_of(words)});
  ASSERT_TRUE(graph);
  EXPECT_TRUE(graph->instructions[1].keeps_part);
  EXPECT_FALSE(graph->instructions[3].keeps_part);
}

TEST(KernelCode, HasAFingerprintThatOnlyItsOwnPartsChange) {
  for (const std::string family : {"", "radeon-"}) {
    const std::string original = family.empty() ? "original" : "radeon";
    for (const char* kernel : {"calls", "write_ramp", "padded"}) {
      EXPECT_EQ(fingerprint_of(original, kernel), fingerprint_of(family + "edited", kernel))
          << kernel;
    }
    EXPECT_NE(fingerprint_of(original, "calls"),
              fingerprint_of(family + "other-constant", "calls"));
    EXPECT_EQ(fingerprint_of(original, "padded"),
              fingerprint_of(family + "other-constant", "padded"));
  }
}

TEST(KernelNames, AreDemangledAndShort) {
  EXPECT_EQ(code::short_name("_Z5saxpyPf"), "saxpy");
  EXPECT_EQ(code::short_name("_ZN12_GLOBAL__N_14fillIDF16_EEvPT_.intern.5f3a"), "fill<half>");
  EXPECT_EQ(code::short_name("plain_name"), "plain_name");
  std::string deep = "_ZN7rocprim6detail4scanI";
  for (int i = 0; i < 300; ++i) deep += "6configIiE";
  EXPECT_EQ(code::short_name(deep + "EEvv"), "rocprim::detail::scan<...>");
  EXPECT_THAT(code::parameter_types("_Z1kI4PairIifEEvT_bPKc"),
              testing::ElementsAre("Pair<int, float>", "bool", "char const*"));
}

TEST(KernelNames, CannotReorderALineOfATerminal) {
  // RIGHT-TO-LEFT OVERRIDE and LEFT-TO-RIGHT ISOLATE, and then a letter that stays.
  const std::string text = std::string("a\xe2\x80") + "\xae\xe2\x81" + "\xa6\xd7\x90";
  EXPECT_EQ(api::printable(text), "a\\xe2\\x80\\xae\\xe2\\x81\\xa6\xd7\x90");
}

using Rebuild = VerdictTest;

TEST_F(Rebuild, AnEditElsewhereChangesNothingAndVariablesKeepTheirValues) {
  const Words steps{"run=calls:host", "run=add_one:&counter", "print=&counter"};
  EXPECT_EQ(record_well(launch(steps)), "6 1\n");
  const Outcome replayed = strict(launch(steps, "edited"));
  EXPECT_THAT(replayed, is_silent_success());
  EXPECT_EQ(replayed.out, "6 1\n");
  EXPECT_THAT(diff_with(launch(steps, "edited")).out, testing::StartsWith("The runs are equal"));
}

TEST_F(Rebuild, AChangeToWhatAKernelCallsOrReadsIsADivergenceThatNamesIt) {
  const Words steps{"run=add_one:host", "print=host", "run=calls:host"};
  record_well(launch(steps));
  for (const char* variant : {"other-callee", "other-constant"}) {
    const Outcome replayed = replay(launch(steps, variant));
    EXPECT_THAT(replayed, ends_with(120, "the code of kernel calls"));
    EXPECT_EQ(replayed.out, "1 1\n");
    EXPECT_THAT(diff_with(launch(steps, variant)).out, HasSubstr("the code of kernel calls"));
  }
}

TEST_F(Rebuild, ThreadsThatDoNoWorkDoNotCount) {
  const Words work{"thread", "run=write_ramp:host:07000000", "print=host"};
  for (const std::string idler : {"idle", "worker"}) {
    record_well(launch(Words{idler, idler} + work));
    for (const Words& idlers : {Words{}, Words{idler}, Words{idler, idler, idler}}) {
      const Outcome replayed = strict(launch(idlers + work));
      EXPECT_THAT(replayed, is_silent_success());
      EXPECT_EQ(replayed.out, "7 8\n");
    }
    EXPECT_EQ(diff_with(launch(work)).status, 0);
    EXPECT_EQ(replay(launch({"thread", "run=write_ramp:host:08000000"})).status, 120);
  }
}

TEST_F(Rebuild, TorchrunsRanksFindTheirLogsInAnyOrder) {
  const auto with_input = [](const std::string& order) {
    return Words{"sh", "-c",
                 "for r in " + order +
                     R"(; do echo $r | RANK=$r LOCAL_RANK=$r SLURM_PROCID=0 "$@"; done)",
                 "sh"} +
           launch({"host=read", "run=add_one:host", "print=host"});
  };
  EXPECT_EQ(record_well(with_input("0 1")), "1 1\n2 1\n");
  const Outcome replayed = strict(with_input("1 0"));
  EXPECT_THAT(replayed, is_silent_success());
  EXPECT_EQ(replayed.out, "2 1\n1 1\n");
}

TEST_F(Rebuild, ADivergenceNamesTheVariablesThatDiffer) {
  record_well(Words{"env", "HIP_FORCE_DEV_KERNARG=1"} + launch({"run=add_one:host"}));
  EXPECT_THAT(strict(launch({"run=add_one:host"})), is_silent_success());
  EXPECT_THAT(replay(launch({"run=add_one:device"})),
              ends_with(120, "HIP_FORCE_DEV_KERNARG is not set, and was '1'"));
}

}  // namespace
}  // namespace hsarr::test
