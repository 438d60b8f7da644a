#include "mock_hsa/code/loader.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <set>

#include "mock_hsa/runtime/table.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

thread_local const CodePlacer* code_placer = nullptr;

// A debugger has a breakpoint in this function, and reads the list when the state is consistent.
void tell_debugger(decltype(r_debug::r_state) state) {
  if (!debugger_rendezvous) return;
  debugger_rendezvous->r_state = state;
  reinterpret_cast<void (*)()>(debugger_rendezvous->r_brk)();
}

[[noreturn]] void refuse_duplicate(const std::string& name) {
  refuse(HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED, api::printable(name) + " is already defined");
}

const Agent& agent_for(Runtime& runtime, hsa_agent_t handle, const code::CodeObject& contents) {
  const Agent* agent = runtime.objects.find<Agent>(handle);
  const auto runs = [&](const Isa* isa) { return code::runs_on(contents.isa, isa->target()); };
  if (!agent || std::none_of(agent->isas.begin(), agent->isas.end(), runs)) {
    refuse(HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
           fmt::format("{} cannot run code for {}",
                       runtime.objects.describe(api::Type::agent, handle.handle), contents.isa));
  }
  return *agent;
}

void check_links(const Executable& executable, hsa_agent_t agent,
                 const code::CodeObject& contents) {
  std::set<std::string_view> names;
  for (const code::Symbol& symbol : contents.symbols) {
    if (executable.find(agent, symbol.name) || !names.insert(symbol.name).second) {
      refuse_duplicate(symbol.name);
    }
  }
  for (const code::Relocation& relocation : contents.relocations) {
    if (!relocation.external.empty() && !executable.find(agent, relocation.external)) {
      refuse(HSA_STATUS_ERROR_VARIABLE_UNDEFINED,
             api::printable(relocation.external) + " is not defined for the agent");
    }
  }
}

void write_image(const Executable& executable, const LoadedCode& code) {
  for (const code::Segment& segment : code.contents.segments) {
    std::memcpy(pointer_to(code.base + segment.address),
                code.source.bytes.data() + segment.file_offset, segment.file_size);
  }
  for (const code::Relocation& relocation : code.contents.relocations) {
    const uint64_t start = relocation.external.empty()
                               ? code.base
                               : executable.find(code.agent, relocation.external)->address;
    const uint64_t value = (start + relocation.offset) >> relocation.shift;
    std::memcpy(pointer_to(code.base + relocation.address), &value, relocation.width);
  }
}

}  // namespace

void place_code_by(const CodePlacer* placer) { code_placer = placer; }

code::CodeObject read_code_object(std::string_view bytes) {
  try {
    return code::read(bytes);
  } catch (const code::Malformed& error) {
    const std::string reason = fmt::format("the code object cannot be used: {}", error.what());
    report(reason);
    refuse(HSA_STATUS_ERROR_INVALID_CODE_OBJECT, reason);
  }
}

Symbol* Executable::find(hsa_agent_t agent, const std::string& symbol_name) const {
  const auto found = symbols.find({agent.handle, symbol_name});
  return found == symbols.end() ? nullptr : found->second;
}

Symbol& Executable::define(Runtime& runtime, hsa_agent_t agent, SymbolFacts facts,
                           uint64_t address) {
  if (find(agent, facts.symbol.name)) refuse_duplicate(facts.symbol.name);
  auto& symbol = runtime.objects.add(std::make_unique<Symbol>(), {.internal = true});
  symbol.facts = std::move(facts);
  symbol.agent = agent;
  symbol.address = address;
  symbols[{agent.handle, symbol.facts.symbol.name}] = &symbol;
  return symbol;
}

LoadedCode::~LoadedCode() {
  loader.unlist_for_debugger(for_debugger);
  loader.code_.erase(base);
  for (const code::Kernel& kernel : contents.kernels) loader.kernels_.erase(base + kernel.address);
}

hsa_status_t Loader::load(Executable& executable, hsa_agent_t agent, const Source& source,
                          hsa_loaded_code_object_t* result) {
  executable.require_unfrozen();
  code::CodeObject contents = read_code_object(source.bytes);
  // ROCr finds no memory for code that belongs to no agent.
  if (agent.handle == 0) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  const Agent& gpu = agent_for(runtime_, agent, contents);
  check_links(executable, agent, contents);

  Pool* pool = main_pool(gpu) ? main_pool(gpu) : main_pool(first_cpu(runtime_));
  if (code_placer) place_next_allocation((*code_placer)(agent, contents, source.bytes));
  Allocation* image = pool ? runtime_.part<Memory>().allocate(*pool, contents.image_size,
                                                              Allocation::Origin::runtime)
                           : nullptr;
  if (!image) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  image->open(gpu);

  auto& code = runtime_.objects.add(std::make_unique<LoadedCode>(*this), {.internal = true});
  code.executable = executable.as<hsa_executable_t>();
  code.agent = agent;
  code.source = source;
  code.contents = std::move(contents);
  code.base = image->base();
  code.for_debugger.l_addr = code.base;
  code.for_debugger.l_name = code.source.uri.data();
  write_image(executable, code);

  const code::Kernel* next_kernel = code.contents.kernels.data();
  for (const code::Symbol& symbol : code.contents.symbols) {
    const code::Kernel* kernel = symbol.is_kernel() ? next_kernel++ : nullptr;
    executable.define(runtime_, agent, {symbol, kernel}, code.base + symbol.address);
    if (kernel) kernels_[code.base + symbol.address] = kernel;
  }
  code_.insert(code.base, code.contents.image_size, &code);
  executable.loaded.push_back(&code);
  if (result) *result = code.as<hsa_loaded_code_object_t>();
  return HSA_STATUS_SUCCESS;
}

void Loader::freeze(Executable& executable) {
  executable.require_unfrozen();
  executable.state = HSA_EXECUTABLE_STATE_FROZEN;
  tell_debugger(r_debug::RT_ADD);
  for (LoadedCode* code : executable.loaded) list_for_debugger(code->for_debugger);
  tell_debugger(r_debug::RT_CONSISTENT);
}

void Loader::destroy(Executable& executable) {
  tell_debugger(r_debug::RT_DELETE);
  for (const auto& [key, symbol] : executable.symbols) runtime_.objects.destroy(*symbol);
  for (LoadedCode* code : executable.loaded) {
    runtime_.objects.destroy(runtime_.objects.get<Allocation>(code->base));
    runtime_.objects.destroy(*code);
  }
  tell_debugger(r_debug::RT_CONSISTENT);
  runtime_.objects.destroy(executable);
}

const LoadedCode* Loader::code_at(uint64_t address) const { return object_at(code_, address); }

const code::Kernel* Loader::kernel_at(uint64_t address) const {
  const auto found = kernels_.find(address);
  return found == kernels_.end() ? nullptr : found->second;
}

void Loader::list_for_debugger(link_map& entry) {
  if (!debugger_rendezvous) return;
  entry.l_prev = last_listed_;
  (last_listed_ ? last_listed_->l_next : debugger_rendezvous->r_map) = &entry;
  last_listed_ = &entry;
}

void Loader::unlist_for_debugger(link_map& entry) {
  if (!entry.l_next && last_listed_ != &entry) return;
  (entry.l_prev ? entry.l_prev->l_next : debugger_rendezvous->r_map) = entry.l_next;
  (entry.l_next ? entry.l_next->l_prev : last_listed_) = entry.l_prev;
}

}  // namespace hsarr::mock
