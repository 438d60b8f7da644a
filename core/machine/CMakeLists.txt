add_library(hsarr_machine STATIC built_in.cpp complete.cpp complete_access.cpp complete_memory.cpp
            filler.cpp load.cpp machine.cpp models.cpp visible.cpp)
target_link_libraries(hsarr_machine PUBLIC hsarr_api)
