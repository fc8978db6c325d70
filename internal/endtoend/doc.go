// Package endtoend has only tests. They use loadgen from outside, as its users do: the
// README's commands, the examples, a release archive, another module and Slurm.
package endtoend
