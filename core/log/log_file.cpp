#include "core/log/log_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/undisturbed.h"
#include "core/log/message.h"

namespace hsarr::log {
namespace {

constexpr size_t kWorthReserving = 128 << 10;
constexpr size_t kUsualBlankWords = 400 << 10;

kj::ArrayPtr<capnp::word> as_capnp(void* words, size_t count) {
  return {static_cast<capnp::word*>(words), count};
}

}  // namespace

Mapping::Mapping(int file, uint64_t offset, size_t size)
    : lead_(offset % sysconf(_SC_PAGESIZE)), size_(size) {
  void* pages = mmap(nullptr, lead_ + size_, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                     static_cast<off_t>(offset - lead_));
  if (pages == MAP_FAILED) return;
  madvise(pages, lead_ + size_, MADV_DONTFORK);
  constexpr int kPopulateForWriting = 23;  // MADV_POPULATE_WRITE, which kernels before 5.14 refuse
  madvise(pages, lead_ + size_, kPopulateForWriting);  // one call is cheaper than a fault a page
  data_ = static_cast<char*>(pages) + lead_;
}

Mapping::~Mapping() {
  if (data_) munmap(data_ - lead_, lead_ + size_);
}

struct LogFile::MappedHeader {
  MappedHeader(std::unique_ptr<Mapping> mapped, size_t words)
      : mapping(std::move(mapped)), reader(as_capnp(mapping->data(), words)) {
    kj::Vector<capnp::MessageBuilder::SegmentInit> segments;
    for (unsigned i = 0; reader.getSegment(i) != nullptr; ++i) {
      const auto segment = reader.getSegment(i);
      segments.add(capnp::MessageBuilder::SegmentInit{
          as_capnp(const_cast<capnp::word*>(segment.begin()), segment.size()), segment.size()});
    }
    builder = std::make_unique<InPlace>(segments.asPtr());
    fields = builder->getRoot<schema::Chunk>().getHeader();
  }

  struct InPlace : capnp::MessageBuilder {
    using MessageBuilder::MessageBuilder;
    kj::ArrayPtr<capnp::word> allocateSegment(unsigned /*size*/) override { KJ_UNREACHABLE; }
  };

  std::unique_ptr<Mapping> mapping;
  capnp::FlatArrayMessageReader reader;
  std::unique_ptr<InPlace> builder;
  schema::Header::Builder fields = nullptr;
};

LogFile::LogFile(const std::string& path, Header header) : path_(path) {
  const Undisturbed undisturbed;
  int file = -1;
  for (int taken = 1; (file = open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0;
       ++taken) {
    if (errno != EEXIST) throw Error(std::strerror(errno));
    path_ = fmt::format("{}.{}", path, taken);
  }
  struct stat identity {};
  fstat(file, &identity);
  device_ = identity.st_dev;
  inode_ = identity.st_ino;

  header.start_time = clock_.origin();
  const std::vector<Word> message = encode_header(header);
  std::unique_ptr<Mapping> mapping;
  if (const int error = append_and_close(file, view_of(message), &mapping)) {
    unlink(path_.c_str());
    throw Error(std::strerror(error));
  }
  header_ = std::make_unique<MappedHeader>(std::move(mapping), message.size());
  header_->fields.setLength(length_);
}

LogFile::~LogFile() = default;

int LogFile::try_append(int file, std::string_view bytes, std::unique_ptr<Mapping>* mapping) {
  struct stat identity {};
  if (fstat(file, &identity) != 0) return errno;
  if (identity.st_dev != device_ || identity.st_ino != inode_) return ESTALE;
  // Writing past the limit would send the program SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length_ + bytes.size() > limit.rlim_cur) return EFBIG;

  // Cheaper than having the write reserve block by block. Any error is the write's to report.
  if (bytes.size() >= kWorthReserving) fallocate(file, FALLOC_FL_KEEP_SIZE, length_, bytes.size());

  int error = 0;
  for (size_t done = 0; done < bytes.size() && error == 0;) {
    const ssize_t written =
        pwrite(file, bytes.data() + done, bytes.size() - done, static_cast<off_t>(length_ + done));
    if (written > 0) done += written;
    if (written < 0 && errno != EINTR) error = errno;
  }
  if (error == 0 && mapping) {
    *mapping = std::make_unique<Mapping>(file, length_, bytes.size());
    if (!(*mapping)->data()) error = errno;
  }
  if (error != 0) std::ignore = ftruncate(file, static_cast<off_t>(length_));
  return error;
}

int LogFile::append_and_close(int file, std::string_view bytes, std::unique_ptr<Mapping>* mapping) {
  int error = try_append(file, bytes, mapping);
  // NFS sends the data when the file is closed, and only then reports a full disk or quota.
  if (close(file) != 0 && errno != EINTR && error == 0) {
    error = errno;
    std::ignore = truncate(path_.c_str(), static_cast<off_t>(length_));
  }
  if (error == 0) length_ += bytes.size();
  return error;
}

bool LogFile::append(std::string_view bytes, std::unique_ptr<Mapping>* mapping) {
  if (stopped()) return false;
  const int file = open(path_.c_str(), O_RDWR | O_CLOEXEC);
  const int error = file < 0 ? errno : append_and_close(file, bytes, mapping);
  if (error == 0) {
    header_->fields.setLength(length_);
    return true;
  }
  stopped_ = true;
  header_->fields.setWriteError(error);
  report(fmt::format(
      "the recording has stopped, because the log cannot be written: {}. The program runs on, and "
      "the log is readable up to here. Make room or raise the limit, and record again.",
      std::strerror(error)));
  leave_verdict(kExitTrouble);
  return false;
}

OpenChunk LogFile::open_chunk(uint32_t thread, const std::string& lineage, ChunkRequest request) {
  const Undisturbed undisturbed;
  const std::lock_guard guard(lock_);
  if (std::exchange(latest_thread_, thread).value_or(thread) != thread) has_several_threads_ = true;
  const ChunkLabel label{thread, lineage, clock_.now()};
  const size_t fixed_words = label.front_words() + request.extra_words;
  // Ending at a multiple of the size lets the kernel handle the chunk in a few large pieces, which
  // halves its cost.
  const uint64_t end =
      (length_ + fixed_words * sizeof(Word) + request.bytes * 3 / 2) & -request.bytes;
  const size_t total_words = (end - length_) / sizeof(Word);
  const size_t records = (total_words - fixed_words) / (kWordsOfARecord + request.words_per_record);
  if (blank_words_ < total_words) {
    blank_words_ = std::max(total_words, kUsualBlankWords);
    blank_.reset(static_cast<Word*>(std::calloc(blank_words_, sizeof(Word))));
    if (!blank_) throw std::bad_alloc();
  }

  const BlankChunk chunk({blank_.get(), total_words}, label, records);
  OpenChunk open{.opened = label.opened};
  if (append(view_of(chunk.message), &open.mapping)) {
    Word* const words =
        reinterpret_cast<Word*>(open.mapping->data()) + (chunk.words.data() - blank_.get());
    open.records = {reinterpret_cast<RawRecord*>(words) - records, records};
    open.words = {words, chunk.words.size()};
  } else {
    open.mapping.reset();
  }
  std::fill_n(blank_.get(), label.front_words(), 0);
  return open;
}

Hash LogFile::add_blob(std::string_view bytes) {
  const Hash hash = hash_of(bytes);
  const Undisturbed undisturbed;
  const std::lock_guard guard(lock_);
  if (stopped() || !blobs_.insert(hash).second) return hash;
  append(view_of(encode_blob(hash, bytes)), nullptr);
  return hash;
}

// A signal handler may call this, so it does not wait for the lock.
void LogFile::mark_exited() {
  const std::unique_lock guard(lock_, std::try_to_lock);
  header_->fields.setExited(true);
}

void LogFile::mark_work() {
  const std::lock_guard guard(lock_);
  header_->fields.setHasWork(true);
}

void LogFile::mark_loose_threads() {
  if (has_loose_threads_.exchange(true)) return;
  const std::lock_guard guard(lock_);
  header_->fields.setHasLooseThreads(true);
}

}  // namespace hsarr::log
