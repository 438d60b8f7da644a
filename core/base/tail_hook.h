// Wraps a function of the C library without getting between it and its caller.
//
// dlopen finds its search path by its return address, and the exec functions take any number of
// arguments, so an ordinary wrapper would change what they do. This one asks `choose` where to go,
// and jumps there with the registers and the stack as they came.
#pragma once

// Defines the exported function `name`. `choose` is a hidden `void* choose(const char** first)`,
// with C linkage, which may change the first argument, and returns the function to go on to.
#define HSARR_TAIL_HOOK(name, choose)                 \
  asm(".pushsection .text\n"                          \
      ".globl " #name                                 \
      "\n"                                            \
      ".type " #name ", @function\n" #name            \
      ":\n"                                           \
      ".cfi_startproc\n"                              \
      "endbr64\n"                                     \
      ".irp saved, rax, r9, r8, rcx, rdx, rsi, rdi\n" \
      "push %\\saved\n"                               \
      ".cfi_adjust_cfa_offset 8\n"                    \
      ".endr\n"                                       \
      "mov %rsp, %rdi\n"                              \
      "call " #choose                                 \
      "\n"                                            \
      "mov %rax, %r11\n"                              \
      ".irp saved, rdi, rsi, rdx, rcx, r8, r9, rax\n" \
      "pop %\\saved\n"                                \
      ".cfi_adjust_cfa_offset -8\n"                   \
      ".endr\n"                                       \
      "jmp *%r11\n"                                   \
      ".cfi_endproc\n"                                \
      ".size " #name ", . - " #name                   \
      "\n"                                            \
      ".popsection")
