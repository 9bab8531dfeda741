sluice_add_library(base)
target_link_libraries(sluice_base PUBLIC sluice::async PRIVATE fmt::fmt)
