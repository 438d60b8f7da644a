# `./dev clients` compiles this inside each root folder. Builds only describe it, for the linter.
add_library(fixed_seeds OBJECT EXCLUDE_FROM_ALL fixed_seeds.cpp)
