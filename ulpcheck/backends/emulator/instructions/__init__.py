"""What each PTX instruction does, as LLVM IR."""
