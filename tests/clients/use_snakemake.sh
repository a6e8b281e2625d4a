#!/bin/sh
# Snakemake submits a chain of two steps and a third that fails, and learns each result from qstat.
set -eu
cat >Snakefile <<'END'
localrules: all
rule all:
    input: "shout", "missing"
rule word:
    output: "word"
    threads: 2
    shell: "echo $NCPUS cores >{output}"
rule shout:
    input: "word"
    output: "shout"
    shell: "tr a-z A-Z <{input} >{output}"
rule doomed:
    output: "missing"
    shell: "false"
END
cat >status <<'END'
case $(qstat -f -x "$1" | grep -io 'exit_status[ =>]*[-0-9]*' | head -n 1) in
'') echo running ;;
*[\ \>]0) echo success ;;
*) echo failed ;;
esac
END
request='select=1:ncpus={threads}'
[ "$1" = openpbs ] || request='nodes=1:ppn={threads}'
# With CI set, Snakemake checks its jobs every second.
if CI=true snakemake --jobs 2 --cores 2 --keep-going --scheduler greedy --cluster "qsub -V -j oe -l $request" --cluster-status 'sh status' --cluster-cancel qdel >log 2>&1; then
	exit 1
fi
cat log
[ "$(cat shout)" = '2 CORES' ]
[ "$(grep '^Error in rule' log | sort -u)" = 'Error in rule doomed:' ]
echo all is well
