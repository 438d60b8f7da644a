#include "replayer/player/live_call.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "core/interpose/doorbells.h"
#include "core/interpose/live_work.h"
#include "core/model/batch_copy.h"
#include "mock_hsa/confinement.h"

namespace hsarr::replayer {
namespace {

using api::Extent;
using api::Role;
using api::Type;

// More than any attribute, function table or struct of unknown size takes.
constexpr size_t kLeastRoom = 1024;

bool is_an_array(const api::Param& param) {
  return param.extent == Extent::counted || param.extent == Extent::bit_counted ||
         param.extent == Extent::counted_by_pointer || param.extent == Extent::group_sized;
}

// A description points to its mask of compute units, which is not in a log.
void drop_masks(std::span<char> descriptions) {
  const api::TypeInfo& layout = api::info(Type::queue_description);
  const auto count = std::ranges::find(layout.fields, "cu_mask_count", &api::Field::name);
  for (; descriptions.size() >= layout.size; descriptions = descriptions.subspan(layout.size)) {
    std::ranges::fill(descriptions.subspan(count->offset, api::info(count->type).size), 0);
  }
}

}  // namespace

LiveCall::LiveCall(const log::Record& record, void* entry, Translator& translator,
                   const interpose::RuntimeFacts& facts, const CodeLoader& load_code)
    : record_(record), entry_(entry), translator_(translator) {
  const std::span<const api::Param> params = record.info().params();
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].role == Role::callback || params[i].role == Role::user_data) continue;
    if (params[i].extent == Extent::value) {
      const std::optional<Word> live = translator.word(params[i].type, record.args[i]);
      is_possible_ &= live.has_value();
      args_[i] = live.value_or(0);
    } else if (params[i].is_input()) {
      prepare_input(i, load_code);
    }
  }
  const api::Function function = record.entry->function;
  for (size_t i = 0; i < params.size() && is_possible_; ++i) {
    // A count that claims more than the log holds would have the runtime read past our copy.
    const auto wanted = interpose::Arguments(function, args_.data(), facts).input(i);
    if (is_an_array(params[i]) && args_[i] != 0) {
      is_possible_ = wanted && wanted->size() <= buffers_[i].size() * sizeof(Word);
    }
    if (!params[i].is_input() && record.args[i] != 0) prepare_output(i, facts);
  }
  if (!is_possible_ || !api::info(function).does(api::Effect::copies, api::Effect::copies_at_once))
    return;
  for (const model::Work& work : interpose::describe_transfers(function, args_.data())) {
    const code::Rows& to = work.transfer->to;
    is_possible_ &= to.address == 0 ||
                    mock::with_own_memory(to.address, to.span(work.transfer->extent), [](char*) {});
  }
}

LiveCall::~LiveCall() {
  if (file_ >= 0) close(file_);
}

void LiveCall::set_callback(Word callback) {
  const size_t position = *record_.info().find_param(Role::callback);
  if (record_.args[position] == 0) return;
  args_[position] = callback;
  if (const auto data = record_.info().find_param(Role::user_data))
    args_[*data] = record_.args[*data];
}

char* LiveCall::room(size_t param, size_t size) {
  buffers_[param].resize(size / sizeof(Word) + 1);
  args_[param] = api::to_word(buffers_[param].data());
  return reinterpret_cast<char*>(buffers_[param].data());
}

void LiveCall::prepare_input(size_t param, const CodeLoader& load_code) {
  const api::Param& described = record_.info().params()[param];
  const std::optional<std::string_view> input = record_.find(log::input_of(param));
  if (described.extent == Extent::code_file) {
    const std::optional<size_t> offset = record_.info().find_param("offset");
    if (input) {
      const std::string& code = load_code(*input);
      file_ = memfd_create("code-object", MFD_CLOEXEC);
      const ssize_t written = pwrite(file_, code.data(), code.size(),
                                     offset ? static_cast<off_t>(record_.args[*offset]) : 0);
      is_possible_ &= written == std::ssize(code);
    }
    args_[param] = api::to_word(file_);
  } else if (!input) {
    is_possible_ &= record_.args[param] == 0;
  } else if (described.extent == Extent::code) {
    const std::string& code = load_code(*input);
    args_[param] = api::to_word(code.data());
    is_possible_ &= code.size() == record_.args[described.related];
  } else {
    char* copy = room(param, std::max(input->size(), kLeastRoom));
    input->copy(copy, input->size());
    const std::span<char> elements(copy, input->size());
    is_possible_ &= described.type == Type::copy_operation
                        ? prepare_copies(elements)
                        : translator_.elements(described.type, elements);
    if (described.type == Type::queue_description) drop_masks(elements);
  }
}

// A log lacks what an operation's lists and indirect addresses lead to, so only a batch of single
// linear copies can be made again.
bool LiveCall::prepare_copies(std::span<char> operations) const {
  using model::CopyOperation;
  for (; operations.size() >= sizeof(CopyOperation);
       operations = operations.subspan(sizeof(CopyOperation))) {
    auto copy = api::load<CopyOperation>({operations.data(), sizeof(CopyOperation)});
    bool is_known = copy.type == CopyOperation::Type::linear && copy.entry_count == 0 &&
                    copy.wait.address == 0 && copy.signal.address == 0;
    const auto translate = [&](Type type, Word& word) {
      const std::optional<Word> live = translator_.word(type, word);
      is_known &= live.has_value();
      word = live.value_or(0);
    };
    translate(Type::signal, copy.completion_signal.handle);
    translate(Type::address, copy.source);
    translate(Type::address, copy.destination);
    translate(Type::agent, copy.source_agent.handle);
    translate(Type::agent, copy.destination_agent);
    if (!is_known) return false;
    api::bytes_of(copy).copy(operations.data(), sizeof copy);
  }
  return true;
}

void LiveCall::prepare_output(size_t param, const interpose::RuntimeFacts& facts) {
  char* bytes = room(param, kLeastRoom);
  if (record_.info().params()[param].extent == Extent::self_sized) {
    const auto size = api::load<uint32_t>(record_.bytes(log::output_of(param)));
    api::bytes_of(std::min<uint32_t>(size, kLeastRoom)).copy(bytes, sizeof size);
    return;
  }
  const interpose::Arguments arguments(record_.entry->function, args_.data(), facts);
  const std::optional<size_t> bound = arguments.output_bound(param);
  is_possible_ &= bound || !is_an_array(record_.info().params()[param]);
  room(param, std::max(bound.value_or(0), kLeastRoom));
}

void LiveCall::drop_timeout() {
  if (const auto timeout = record_.info().find_param("timeout_hint")) args_.at(*timeout) = 0;
}

void LiveCall::forget_freed_memory() const {
  const std::optional<size_t> freed = record_.info().find_param(Role::destroys);
  if (!freed || !record_.succeeded() || record_.info().params()[*freed].type != Type::address)
    return;
  if (record_.entry->function == api::Function::hsa_amd_memory_unlock) {
    translator_.remove_lock(record_.args[*freed]);
  } else {
    translator_.remove_range(record_.args[*freed]);
  }
}

void LiveCall::learn_outputs() const {
  const std::span<const api::Param> params = record_.info().params();
  for (size_t i = 0; i < params.size(); ++i) {
    const std::optional<std::string_view> output = record_.find(log::output_of(i));
    if (!output || !params[i].is_output() || args_[i] == 0) continue;
    const api::AttributeInfo* attribute =
        params[i].extent == Extent::attribute
            ? api::find_attribute(record_.info().domain, args_[params[i].related])
            : nullptr;
    if (!attribute && params[i].extent != Extent::one) continue;
    const Type type = attribute ? attribute->type : params[i].type;
    const auto recorded = api::load<Word>(*output);
    const Word live = buffers_[i][0];
    if (type == Type::ipc_handle) {
      translator_.add_ipc_handle(*output,
                                 {api::from_word<const char*>(args_[i]), api::info(type).size});
    } else if (type == Type::address && params[i].role == Role::creates) {
      translator_.add_range(recorded, live, args_[params[i].related]);
      if (record_.info().find_param("host_ptr"))
        translator_.add_lock(record_.arg("host_ptr"), recorded);
    } else if (api::info(type).category == api::Category::handle) {
      translator_.add_handle(type, recorded, live);
    }
  }
  const std::vector<analysis::RecordedQueue> recorded = analysis::queues_in(record_);
  for (size_t i = 0; i < std::min(recorded.size(), live_queues_.size()); ++i) {
    translator_.add_handle(Type::queue, recorded[i].handle, live_queues_[i].handle);
    translator_.add_handle(Type::signal, recorded[i].doorbell, live_queues_[i].doorbell);
  }
}

std::vector<hsa_queue_t*> LiveCall::note_new_queues() {
  if (analysis::queues_in(record_).empty()) return {};
  std::vector<hsa_queue_t*> queues =
      interpose::queues_made_by(record_.entry->function, args_.data(), HSA_STATUS_SUCCESS);
  for (hsa_queue_t* queue : queues)
    live_queues_.push_back({api::to_word(queue), queue->doorbell_signal.handle});
  return queues;
}

}  // namespace hsarr::replayer
