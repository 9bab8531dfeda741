// Replaced by the library's first source file.
