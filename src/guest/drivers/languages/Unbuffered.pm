# A program that is killed at its time limit never flushes its buffer, so buffered output would be lost.
package Unbuffered;

$| = 1;

1;
