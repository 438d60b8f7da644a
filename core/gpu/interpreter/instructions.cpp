// Turns each row of instructions.def into an Opcode, by the template of its family.
#include <tuple>
#include <utility>

#include "core/gpu/interpreter/control.h"
#include "core/gpu/interpreter/floats.h"
#include "core/gpu/interpreter/loads_and_stores.h"
#include "core/gpu/interpreter/matrix.h"
#include "core/gpu/interpreter/vector.h"

namespace hsarr::gpu::lane {
namespace {

// What a row can say besides a handler or a lane's function.
constexpr std::nullptr_t kNoEffect = nullptr;
// A lane's function, whose sources the packed format's handler with this name prepares.
template <const auto& Function, Handler Run>
struct Through {
  static constexpr const auto& kFunction = Function;
  static constexpr Handler kRun = Run;
};
template <const auto& Function, Handler Run>
constexpr Through<Function, Run> kThrough;

template <class T>
auto source_of_lane(const Lanes* from, const Lanes& flags, int i) {
  if constexpr (T::kData.role == Role::lane) {
    return static_cast<uint32_t>(i);
  } else if constexpr (T::kData.bytes == 0) {
    return flags.of[i] != 0;
  } else {
    return value_in<T>(from, i);
  }
}

template <class T>
auto source_of_wave(const Wave& wave, const Place& place) {
  if constexpr (T::kData.role == Role::flag) {
    return wave.scc;
  } else {
    return from_bits<T>(wave.read<BitsOf<typename T::Value>>(place));
  }
}

template <class Signature>
struct Family;
template <class Result, class... Sources>
struct Family<Result(Sources...)> {
  using Value = typename Result::Value;
  static constexpr Role kRole = Result::kData.role;
  static constexpr OperandType kResult = Result::kData;
  static constexpr std::array<OperandType, 4> kSources{Sources::kData...};
  static constexpr std::index_sequence_for<Sources...> kEach{};

  template <const auto& Function, size_t... I>
  static void scalar(Wave& wave, const Step& step) {
    const auto result = Function(source_of_wave<Sources>(wave, step.from[I])...);
    const auto write = [&](Value value) {
      if constexpr (kResult.bytes == 8) wave.set_pair(step.to.number, value);
      if constexpr (kResult.bytes == 4) wave.scalars[step.to.number] = value;
      if constexpr (kRole == Role::flag || kRole == Role::tested) wave.scc = value != 0;
    };
    if constexpr (kRole == Role::with_flag) {
      write(result.value);
      wave.scc = result.flag;
    } else {
      write(result);
    }
  }

  template <const auto& Function, bool Saturates, size_t... I>
  static uint64_t lanes(Lanes* __restrict to, const Lanes* a, const Lanes* b, const Lanes* c,
                        uint64_t mask) {
    constexpr bool kGivesFlags = kRole == Role::with_flag || kResult.bytes == 0;
    const Lanes* const from[] = {a, b, c, nullptr};
    // With one array for both, GCC 12 makes wrong code for AVX-512.
    Lanes given;
    Lanes flags;
    if constexpr ((std::is_same_v<typename Sources::Value, bool> || ...)) spread(given, mask);
    for (int i = 0; i < kLanes; ++i) {
      if constexpr (Saturates) {
        const int64_t exact = Function(int64_t{value_in<Sources>(from[I], i)}...);
        set_value_in<Result>(to, i, saturate<Value>(exact));
      } else if constexpr (kRole == Role::with_flag) {
        auto result = Function(source_of_lane<Sources>(from[I], given, i)...);
        set_value_in<Result>(to, i, result.value);
        flags.of[i] = 0 - result.flag;
      } else if constexpr (kGivesFlags) {
        flags.of[i] = Function(value_in<Sources>(from[I], i)...) ? UINT32_MAX : 0;
      } else {
        set_value_in<Result>(to, i, Function(source_of_lane<Sources>(from[I], given, i)...));
      }
    }
    if constexpr (kGivesFlags) return mask_of(flags);
    return 0;
  }

  template <const auto& Function, size_t... I>
  static void atomic(Wave& wave, const Step& step) {
    using T = std::tuple_element_t<0, std::tuple<Sources...>>;
    run_atomic(wave, step, [](uint64_t old, uint64_t a, uint64_t b) -> uint64_t {
      return to_bits<T>(Function(from_bits<T>(old), from_bits<T>(I == 0 ? a : b)...));
    });
  }

  template <const auto& Function, size_t... I>
  static constexpr Behaviour vector(Handler run, std::index_sequence<I...>) {
    // One that also writes EXEC shares its code.
    using Own = Family<std::conditional_t<kRole == Role::with_exec, Flag, Result>(Sources...)>;
    Behaviour behaviour{run, Versions<Own::template lanes<Function, false, I...>>::kByUnit};
    if constexpr (std::is_integral_v<Value> && requires { Function.kIsSaturable; })
      behaviour.saturating = lanes<Function, true, I...>;
    return behaviour;
  }

  template <Format Where, const auto& Function, size_t... I>
  static constexpr Behaviour of(std::index_sequence<I...> each) {
    using Given = std::remove_cvref_t<decltype(Function)>;
    if constexpr (std::is_null_pointer_v<Given>) {
      return {};
    } else if constexpr (std::is_same_v<Given, uint64_t(Wave&, const Step&)>) {
      return {.run = [](Wave& wave, const Step& step) { wave.pc = Function(wave, step); },
              .ends_block = true};
    } else if constexpr (std::is_function_v<Given>) {
      return {Function};
    } else if constexpr (requires { Given::kRun; }) {
      return vector<Given::kFunction>(Given::kRun, each);
    } else if constexpr (Where <= Format::sopp) {
      return {scalar<Function, I...>};
    } else if constexpr (Where == Format::smem || Where >= Format::memory) {
      return {atomic<Function, I...>};
    } else {
      return vector<Function>(nullptr, each);
    }
  }
};

using enum Element;
constexpr uint8_t kGfx90a = static_cast<uint8_t>(Processor::gfx90a);
constexpr uint8_t kGfx942 = static_cast<uint8_t>(Processor::gfx942);
constexpr uint8_t kBoth = kGfx90a | kGfx942;

constexpr Opcode kAllOpcodes[] = {
#define HSARR_INSTRUCTION(format, number, processors, name, types, ...) \
  {Format::format,                                                      \
   number,                                                              \
   processors,                                                          \
   name,                                                                \
   Family<types>::kResult,                                              \
   Family<types>::kSources,                                             \
   Family<types>::of<Format::format, __VA_ARGS__>(Family<types>::kEach)},
#include "core/gpu/interpreter/instructions.def"
#undef HSARR_INSTRUCTION
};

}  // namespace
}  // namespace hsarr::gpu::lane

std::span<const hsarr::gpu::Opcode> hsarr::gpu::all_opcodes() { return lane::kAllOpcodes; }
