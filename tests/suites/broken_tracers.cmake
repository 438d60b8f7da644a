# Mistakes that real tools have made, or could: what the tracer says, what is put in its place, the
# test that must catch it, and what that test must say.

# Layering
broken(SkipsTheLayerBelow
  "tracer.below.pass_on(function, args)"
  "function == Function::hsa_agent_get_info ? Word{0} : tracer.below.pass_on(function, args)"
  Layering.ClientAndToolSeeEachCallOnceAndNest "the call did not pass through every layer")
broken(MakesItsOwnCallsThroughTheTop
  "below_.call<Function::hsa_system_get_info>(HSA_SYSTEM_INFO_TIMESTAMP, &now)"
  "hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now)"
  Layering.ToolsOwnCallsAreHiddenFromToolsAbove "own hsa_system_get_info looked like the program's")
broken(GivesAFailedCallNoExit
  "tell(listeners_, &Services::on_exit);"
  "tell(call_.result == 0 ? listeners_ : decltype(listeners_)(), &Services::on_exit);"
  LayeringOfEveryFunction.GivesOneEnterAndOneExitEvenWhenItFails "Which is: \"tool\\(below\\(\\)\"")
broken(ForgetsTheLoaderExtension
  "tracer.below.wrap(member, slot, wrapper_for(member));" ""
  LayeringOfEveryFunction.GivesOneEnterAndOneExitEvenWhenItFails "hsa_ven_amd_loader_query_host_address")
broken(OffersAnyTable
  "name != \"hsa\"" "false"
  Layering.TableThatIsNotOfferedIsRefused "Which is: invalid_argument")

# Contexts
broken(ReadsContextsAgainAtExit
  "tell(listeners_, &Services::on_exit);"
  "tell(started_contexts(session().contexts, [](const Context&) { return true; }), &Services::on_exit);"
  Contexts.CallInProgressGetsItsExitAfterAStop "the call in progress, and no other, should be reported")
broken(StopDropsKernelsInFlight
  "context->services.on_dispatch(record);"
  "if (context->started) context->services.on_dispatch(record);"
  Contexts.StopWithWorkInFlightStillDeliversItsRecord "a kernel enqueued before the stop lost its record")
broken(ReportsTheBarriersTime
  "if (theirs.handle != 0) out.push_back({.barrier = barrier({}, theirs)});"
  "out.back().kernel.completion_signal = theirs; out.push_back({.barrier = barrier({}, *done)});"
  Contexts.RecordHasTheKernelsTimeAndNotABarriers "this is not the kernel's duration")
broken(LeaksOnAFailedCreate
  "below_.call<Function::hsa_queue_destroy>(handle);" ""
  Contexts.NoFailedCallMakesTheToolLeakOrCrash
  "hsa_amd_profiling_set_profiler_enabled:when=1.*leaked queue#1")
broken(RecyclesASignalThatABarrierNeeds
  "dispatch.previous = previous;" ""
  Contexts.NoSignalIsRecycledWhileAnotherQueuesBarrierNeedsIt "misuse: [^\n]*signal#" BY_SEARCH)
broken(AssumesThatKernelsFinishInOrder
  "self.in_flight_.extract(api::to_word(number))"
  "self.in_flight_.extract(self.in_flight_.empty() ? 0 : self.in_flight_.begin()->first)"
  Contexts.EachKernelGetsItsOwnRecordInEveryOrder "a finished kernel has no record" BY_SEARCH)

# Correlation ids
broken(ReleasesAfterOneImplicitFlush
  "move_all(two_to_go_, one_to_go_);" "move_all(two_to_go_, covered);"
  Cid.KernelsIdRetiresAfterTwoDeliveriesOrOneFlush "one implicit flush is not enough")
broken(ExplicitFlushForgetsAList
  "move_all(two_to_go_, finished);" ""
  CidManagerAlone.ReleasesAfterTwoImplicitFlushesOrOneExplicit "an explicit flush covers every finished id")
broken(ReleasesBeforeDelivering
  "deliver();" "release_all(std::exchange(covered, {})); deliver();"
  CidManagerAlone.ReleasesOnlyAfterTheDelivery "released too soon")
broken(DoesNotWaitForSamples
  "if (dispatch.sampler) dispatch.sampler->completed(id);" "if (dispatch.sampler) id->release();"
  Cid.NoSampleOutlivesItsIdInOrdersNearTheDefault "a sample arrived after its id, [0-9]+, had retired")
broken(RetiresTwiceAtFinalization
  "entry.second.id = nullptr;"
  "session().client.on_retire(entry.second.id->value()); owed.pop_back(); entry.second.listeners.clear();"
  Cid.EachIdRetiresOnceWhetherItsKernelEndsBeforeDuringOrAfterFinalization "retired twice")
broken(TrustsTheGpusClock
  "time.end > now ? time.end - now : 0" "0"
  Cid.DispatchEndsBeforeItsIdRetiresUnderClockSkew "it ends after its id has retired")
broken(LosesTheLaunchsId
  "correlation_.join_current_call()" "correlation_.create()"
  Cid.EveryDispatchCarriesItsLaunchsId "a record does not carry the id of its launch")
broken(HidesLostSamples
  "services_.on_samples(samples, lost);" "services_.on_samples(samples, 0);"
  Cid.DeliveredPlusLostEqualsProducedOverManyBuffers "delivered plus lost, and produced")
broken(StopsWithoutFlushing
  "if (found->sampler) found->sampler->stop();" ""
  Cid.SamplingRestartsAfterOddAndEvenNumbersOfBufferSwaps "a stop should deliver every sample")

# Races between threads. The mended twin of each is the tracer itself.
broken(AsksAgainAtExitWhetherItIsStarted
  "tell(listeners_, &Services::on_exit);"
  "if (listeners_[0]->started) tell({listeners_}, &Services::on_exit);"
  Contexts.EachCallGetsItsExitWheneverAnotherThreadStops "reported to begin, and not to end" BY_THREADS)
# It counts its launches in a signal, but only some time after it has seen that it is started.
also(StopFreesWhatALaunchStillUses
  "queues_[handle] = std::move(queue);"
  "below_.call<Function::hsa_signal_create>(0, 0, nullptr, &launches); queues_[handle].swap(queue);")
also(StopFreesWhatALaunchStillUses
  "dispatch.done = done;"
  "below_.call<Function::hsa_signal_add_relaxed>(launches, 1); dispatch.done = {done};
   below_.call<Function::hsa_signal_subtract_relaxed>(launches, 1);")
broken(StopFreesWhatALaunchStillUses
  "if (found->sampler) found->sampler->stop();"
  "session().below.call<Function::hsa_signal_wait_scacquire>(launches, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
   session().below.call<Function::hsa_signal_destroy>(launches);"
  Contexts.LaunchIsUnharmedWheneverAnotherThreadStops "misuse: hsa_signal_[a-z]*_relaxed[^\n]*destroyed" BY_THREADS)
broken(HandlerTakesItsLocksInTheOtherOrder
  "self.ending_"
  "self.mutex_.lock(), (self).ending_.lock(), (self).ending_.unlock(), self.mutex_.unlock(), (self).ending_"
  Contexts.QueueCanBeDestroyedWhileItsKernelIsReported "deadlock: threads wait for one another" BY_THREADS)
broken(NumbersALaunchInTwoSteps
  "++last_number_"
  "[&] { const uint64_t next = last_number_ + 1; create_signal(); return last_number_ = next; }()"
  Contexts.LaunchesOnTwoThreadsEachGetARecord "a finished kernel has no record" BY_THREADS)
broken(FlushReleasesWhatRetiredMeanwhile
  "release_all(finished);"
  "{ const std::lock_guard late(mutex_); move_all(two_to_go_, (finished)); } release_all({finished});"
  Cid.NoSampleOutlivesItsIdWheneverAnotherThreadFlushes "a sample arrived after its id, [0-9]+, had retired" BY_THREADS)
broken(LaunchOverlooksAFinalization
  "if (finalized_) return false;" ""
  Cid.NothingIsReportedOnceAnotherThreadHasFinalized "a record came after the finalisation" BY_THREADS)
broken(FinalizationOverlooksAHandler
  "self.ending_" "another_mutex"
  Cid.NothingIsReportedOnceAnotherThreadHasFinalized "a record came after the finalisation" BY_THREADS)
