@0xb1652f18cf006e40;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("hsarr::log::schema");

# A log is a sequence of Chunk messages, raw or zstd-compressed. docs/log-format.md explains it.
# This schema only grows: no field changes its number, type or meaning.

struct Chunk {
  union {
    header @0 :Header;    # first; a finished log repeats it before `end`
    records @1 :Records;
    blob @2 :Blob;
    end @3 :Void;         # last, in a finished log
  }
}

struct Header {
  signature @0 :Text;       # "hsarr log"
  formatVersion @1 :UInt32;
  oldestReader @2 :UInt32;  # the lowest format version whose reader understands this log

  # The recorder keeps these three up to date in place.
  length @3 :UInt64;        # bytes of whole chunks in a raw log; a shorter file has been cut
  writeError @4 :Int32;     # the errno that stopped the recording, or 0
  exited @5 :Bool;          # the process reached its exit handlers

  finished @6 :Bool;        # trimmed and compressed; the last chunk is `end`
  startTime @7 :UInt64;     # CLOCK_BOOTTIME in nanoseconds; all other times count from here

  writer @8 :Text;          # "hsarr 0.1.0"
  runtime @9 :Text;         # the runtime's file name and table versions
  program @10 :Text;        # without its folder
  environment @11 :List(Text);  # NAME=value, for the variables that the format's page lists

  entries @12 :List(Entry);
  machine @13 :Machine;     # absent if the snapshot failed

  recording @14 :UInt64;    # equal in the logs of all processes of one recording
  commandHash @15 :UInt64;  # of the program's arguments
  rank @16 :Int32 = -1;     # of an MPI process
  forks @17 :Text;          # ".2.1" in the first child of the second child forked since exec
  hasWork @18 :Bool;        # set in place at the first dispatch or copy
  exact @19 :Bool;          # threads took turns, which the log holds
  rocm @20 :Text;           # the release that the runtime's tables show, such as "6.3"
  emulated @21 :Bool;       # over the driver stand-in, and not on a GPU
  hasLooseThreads @22 :Bool;  # set in place when a process with threads has a kernel whose writes are not known
}

struct Entry {
  # What a record can be of. Names of types, roles and extents are those of the catalog.
  name @0 :Text;
  kind @1 :Kind;
  result @2 :Text;
  params @3 :List(Param);

  enum Kind {
    call @0;
    callback @1;
    event @2;
  }

  struct Param {
    name @0 :Text;
    type @1 :Text;
    role @2 :Text;
    extent @3 :Text;
    related @4 :UInt8;
  }
}

struct Records {
  # Consecutive records of one thread. Chunks stand in the order in which they were opened.
  thread @0 :UInt32;        # numbered by first record
  lineage @1 :Text;         # "main.2.1" is the first thread of the main thread's second thread
  opened @2 :UInt64;
  records @3 :List(Record); # ends at the first one that is not `entered`
  words @4 :List(UInt64);   # each record's share, in order: its arguments, then its pieces
}

struct Record {
  entered @0 :Bool;         # stored after the inputs
  returned @1 :Bool;        # stored after the outputs
  threw @2 :Bool;           # left by an exception
  byTool @3 :Bool;          # the owner is a tool or the runtime, not the program
  depth @4 :UInt8;          # calls and callbacks in progress on this thread; stops at 255
  entry @5 :UInt16;         # index into Header.entries
  wordCount @6 :UInt32;
  sincePrevious @7 :UInt64; # from the previous record's start, or from `opened`
  duration @8 :UInt64;
  result @9 :UInt64;
  folded @10 :Bool;         # stands for a run of identical polls, counted in its only piece
  beneathTools @11 :Bool;   # a tool made the call through a saved pointer; it has no number
}

struct Blob {
  # Up to 1 MiB of a code object or of memory. Records refer to it by its XXH3-128 hash.
  hashLow @0 :UInt64;
  hashHigh @1 :UInt64;
  bytes @2 :Data;
}

struct Machine {
  # Mirrors core/machine/machine.h.
  name @0 :Text;
  driverVersion @1 :Text;
  system @2 :List(Answer);
  agents @3 :List(Agent);
  isas @4 :List(Isa);

  struct Answer {
    attribute @0 :UInt32;
    status @1 :UInt32;
    value @2 :Data;
  }

  struct Agent {
    attributes @0 :List(Answer);
    caches @1 :List(List(Answer));
    pools @2 :List(Pool);
    regions @3 :List(PoolIndex);
    isas @4 :List(UInt32);
  }

  struct Pool {
    attributes @0 :List(Answer);
    asRegion @1 :List(Answer);
    access @2 :List(List(Answer));
  }

  struct PoolIndex {
    agent @0 :UInt32;
    pool @1 :UInt32;
  }

  struct Isa {
    attributes @0 :List(Answer);
    wavefronts @1 :List(List(Answer));
  }
}
