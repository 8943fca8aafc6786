# A program that is killed at its time limit never flushes its buffer, so buffered output would be lost.
$stdout.sync = true
