// Kernels whose arguments and code the tests change. The macros stand for edits to a program.
#define KERNEL __attribute__((global)) void
#define DEVICE __attribute__((device))
#define ITEM __builtin_amdgcn_workitem_id_x()

#ifdef UNRELATED_EDIT
DEVICE long earlier[300] = {1};
DEVICE const int other_table[64] = {9, 8, 7};
KERNEL unrelated(long* out) { out[ITEM] = earlier[ITEM]++ + other_table[ITEM] + "some text"[ITEM]; }
#endif

struct Twice {
  DEVICE int operator()(int value) const { return 2 * value; }
};
template <class Functor>
KERNEL apply(int* data, Functor functor, bool negates) {
  data[ITEM] = negates ? -functor(data[ITEM]) : functor(data[ITEM]);
}
template KERNEL apply(int*, Twice, bool);

struct Padded {
  const char* label;
  char small;
  int count;
  short half;
  long base;
};
KERNEL padded(long* out, Padded given) {
  if (ITEM < given.count) out[ITEM] = given.base + given.small * given.half;
}

struct Either {
  bool is_pointer;
  union {
    int value;
    const int* pointer;
  };
};
KERNEL either(int* out, Either given) {
  out[ITEM] = given.is_pointer ? *given.pointer : given.value;
}

struct Table {
  int entries[8];
};
KERNEL indexed(int* out, Table table, int scale) { out[ITEM] = scale * table.entries[ITEM % 8]; }

struct alignas(8) Count {
  unsigned value;
};
KERNEL counted(int* out, Count count) {
  if (ITEM < count.value) out[ITEM] = 1;
}

struct Few {
  unsigned long count;
  long entries[8];
};
KERNEL limited(long* out, Few few) {
  const unsigned long item = ITEM;
  if (item < few.count - 1) out[item] = 1000 / few.entries[item + 1];
}

KERNEL ignores(int* out, const int*) { out[ITEM] = 1; }
KERNEL keeps(const void** out, Padded given) { *out = given.label; }
KERNEL follows(Padded given) { const_cast<char*>(given.label)[ITEM] = 1; }

#ifndef ADDEND
#define ADDEND 1
#endif
#ifndef PRIME
#define PRIME 11
#endif
DEVICE int counter[64] = {5};
DEVICE __attribute__((noinline)) int callee(int value) {
  const int primes[] = {2, 3, 5, 7, PRIME, 13, 17, 19, 23};
  return primes[value % 9] + ADDEND;
}
KERNEL calls(int* out) { out[ITEM] = callee(out[ITEM]); }

// The stand-in runs these two by their names.
KERNEL add_one(int* data) { data[ITEM] += 1; }
KERNEL write_ramp(int* data, int base) { data[ITEM] = base + ITEM + counter[63]; }
