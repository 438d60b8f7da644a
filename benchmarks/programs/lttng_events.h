// LTTng includes this several times, with other meanings for its macros.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER hsa
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "benchmarks/programs/lttng_events.h"

#if !defined(HSARR_LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define HSARR_LTTNG_EVENTS_H

#include <lttng/tracepoint.h>

// clang-format off
// NOLINTBEGIN
LTTNG_UST_TRACEPOINT_EVENT(hsa, store_entry, LTTNG_UST_TP_ARGS(uint64_t, signal, int64_t, value),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, signal, signal)
                        lttng_ust_field_integer(int64_t, value, value)))
LTTNG_UST_TRACEPOINT_EVENT(hsa, store_exit, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
// NOLINTEND
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
