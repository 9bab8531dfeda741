sluice_add_library(executor)
target_link_libraries(sluice_executor PUBLIC sluice::threadpool PRIVATE fmt::fmt)
