// lld registers every back end, for link-time optimisation that Weft never asks of it. Empty
// registrations for those that Weft does not use keep them out of the executable.

#define LLVMInitializeX86Target weft_unused_target
#define LLVMInitializeX86TargetInfo weft_unused_target_info
#define LLVMInitializeX86TargetMC weft_unused_target_mc
#define LLVMInitializeX86AsmPrinter weft_unused_asm_printer
#define LLVMInitializeX86AsmParser weft_unused_asm_parser
#define LLVMInitializeNVPTXTarget weft_unused_nvptx
#define LLVMInitializeNVPTXTargetInfo weft_unused_nvptx_info
#define LLVMInitializeNVPTXTargetMC weft_unused_nvptx_mc
#define LLVMInitializeNVPTXAsmPrinter weft_unused_nvptx_asm_printer

extern "C" {
#define LLVM_TARGET(name)                                                                          \
  void LLVMInitialize##name##Target() {}                                                           \
  void LLVMInitialize##name##TargetInfo() {}                                                       \
  void LLVMInitialize##name##TargetMC() {}                                                         \
  void LLVMInitialize##name##AsmPrinter() {}                                                       \
  void LLVMInitialize##name##AsmParser() {}
#include <llvm/Config/Targets.def>
}
