/* Puts a file into the program. The Makefile must make the object depend on that file. */
#pragma once

/* Defines `const char name[]`, with a NUL after the contents. The path starts at the top of the
 * source tree or at the build folder. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n"              \
            ".incbin \"" path "\"\n.byte 0\n.popsection\n");                                       \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declared name */
