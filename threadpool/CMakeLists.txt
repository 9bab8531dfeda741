sluice_add_library(threadpool)
target_link_libraries(sluice_threadpool PUBLIC sluice::async PRIVATE fmt::fmt)
