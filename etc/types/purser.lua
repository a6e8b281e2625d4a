---@meta
-- The API of Purser's hooks, for lua-language-server. For completion and checks in your editor, open /etc/purser as a
-- workspace, or add this directory to workspace.library.
-- Times are seconds, and sizes are bytes. An unset field is nil. Reading a field that does not exist is an error.

---A resource's value, or a value in the store.
---@alias purser.Value number|string|boolean|nil

---Resources by name, as in `job.resources.walltime`. An unset resource is nil, and an unknown name is an error.
---@alias purser.Resources table<string, purser.Value>

---A job, an array, or a subjob (one element of an array).
---
---An `admit` handler may set `name`, `queue`, `account`, `project`, `qos`, `priority`, `rerunnable`, `exclusive`,
---`walltime`, `mem`, `ncpus` and `ngpus`. It may also set entries of `resources`, `env` and `tags`, and the fields of
---each of `chunks`.
---A `job_setup` handler may set entries of `env`. In other events, a job is read-only.
---@class purser.Job
---@field id string? # The job's id, such as `12.head`. It is nil while the job is being submitted.
---@field name string # The job's name.
---@field owner string # The user who submitted the job.
---@field group string # The group that the job runs as.
---@field queue string # The job's queue.
---@field account string? # The account, from `qsub -A`.
---@field project string? # The project, from `qsub -P`.
---@field qos string? # The job's quality of service.
---@field priority number # The value of `qsub -p`. In the scheduler's hooks, the job's whole priority so far.
---@field rerunnable boolean # Whether the job may be requeued and run again.
---@field exclusive boolean # Whether the job needs its nodes to itself.
---@field interactive boolean # Whether the job was submitted with `qsub -I`.
---@field state purser.State # The job's state.
---@field holds string? # The letters of the job's holds, as `qstat` shows them: `u`, `o` and `s`.
---@field held_by purser.HeldBy # The reason for each hold.
---@field kept purser.Kept # What the job is charged for, counting whole nodes.
---@field price number? # The credits for the whole walltime or, after the end, for the last run. Only on the head.
---@field balance number? # The credits that are available in the budget that pays for the job. Only on the head.
---@field script string # The job's script, or `""` if it has none. `pairs` and `purser.json.encode` leave it out.
---@field depends purser.Dependency[] # The jobs that this one still waits for.
---@field mail_points string? # The letters of `qsub -m`.
---@field mail_users string[] # The addresses of `qsub -M`.
---@field stdout string? # The path of the job's standard output. It is nil for an interactive job.
---@field stderr string? # The path of the job's standard error. It equals `stdout` if the two are joined.
---@field join "oe"|"eo"|nil # The value of `qsub -j`.
---@field submit_host string # The host on which the job was submitted.
---@field work_dir string # The job's `PBS_O_WORKDIR`.
---@field ncpus integer # The cores that the job requests, in all.
---@field ngpus integer # The GPUs that the job requests, in all.
---@field nodect integer # The most nodes that the job can be spread over.
---@field mem integer? # The memory that the job requests, in all.
---@field walltime integer? # The walltime that the job requests.
---@field chunks purser.Chunk[] # The parts of the request, whether it was made with `select=` or `nodes=`.
---@field resources purser.Resources # The job's `-l` resources, including the queue's defaults.
---@field given table<string, boolean> # Whether the user gave a field or a resource, as in `job.given.walltime`.
---@field tags table<string, string?> # Labels that hooks give the job, for accounting.
---@field env table<string, string?> # The job's environment variables.
---@field array_size integer? # How many subjobs an array has.
---@field array_index integer? # A subjob's index.
---@field count integer # How many jobs this stands for: 1, or an array's subjobs that have not started.
---@field submitted integer? # When the job was submitted.
---@field waited integer? # How long the job has waited since it first became eligible to start.
---@field started integer? # When the job started.
---@field ended integer? # When the job ended.
---@field nodes string[]? # The names of the job's nodes, once it has started.
---@field cause string? # Why the job ended, such as `"exited"` or `"walltime"`. See docs/reference/exit-codes.md.
---@field exit_status integer? # The exit status that `qstat` shows, in the cluster's dialect.
---@field used purser.Usage? # The usage of the job's last run, once the job has ended.
---@field node string? # In a hook on a node, the name of that node.
---@field tmpdir string? # In a hook on a node, the job's `TMPDIR` there.
local Job = {}

---Holds the job. Only in `periodic`.
---@param reason string # What users see in `purser why`.
---@return boolean done # Whether the job was held.
---@return string? why_not # The reason, if it was not.
function Job:hold(reason) end

---Releases the hold that a hook set. Other holds stay. Only in `periodic`.
---@return boolean done # Whether the hold was released. It is false if the job has only other holds.
---@return string? why_not # The reason, if it was not.
function Job:release() end

---Moves the job to another queue. The `admit` hooks see the move. Only in `periodic`.
---@param queue string # The name of the new queue.
---@return boolean done # Whether the job was moved.
---@return string? why_not # The reason, if it was not.
function Job:move(queue) end

---The state of a job.
---@alias purser.State "queued"|"held"|"waiting"|"running"|"suspended"|"exiting"|"finished"

---One part of a job's request. `select=2:ncpus=8` is one part, with `count` 2 and `ncpus` 8.
---
---An `admit` handler may set each field, and entries of `resources`. To change `properties`, assign a whole list.
---@class purser.Chunk
---@field count integer # How many such chunks the job requests.
---@field ncpus integer # The cores in each chunk.
---@field ngpus integer # The GPUs in each chunk.
---@field mem integer? # The memory in each chunk.
---@field properties string[] # The properties and host names that the chunk's node must have.
---@field resources purser.Resources # All that each chunk requests, such as `mpiprocs`, including defaults.

---One job that another job waits for.
---@class purser.Dependency
---@field type "after"|"afterok"|"afternotok"|"afterany" # What that job must do.
---@field job string # That job's id, such as `12.head` or `12[].head`.
---@field count integer? # How many of an array's subjobs must do it, if not all.

---The reason for each hold on a job. A field is nil if the job has no such hold.
---@class purser.HeldBy
---@field user string? # The owner's hold.
---@field operator string? # An operator's hold.
---@field hook string? # A hook's hold.
---@field restore string? # The hold that `purser restore` sets.
---@field server string? # The hold that the server sets after too many failed starts.
---@field dependency string? # The hold of a job that waits for other jobs.
---@field ban string? # The hold of a job whose owner is banned.

---What a job is charged for. A node that the job has to itself counts in full, whatever the job requested.
---Until the job starts, this is the least that it could be charged for.
---@class purser.Kept
---@field ncpus integer # Cores.
---@field ngpus integer # GPUs.
---@field mem integer # Memory.

---What a job has used.
---@class purser.Usage
---@field walltime number # How long the last run took.
---@field earlier_walltime number # How long the earlier runs took together, if the job was requeued.
---@field cput number # CPU time.
---@field mem integer # The peak of memory.
---@field vmem integer # The peak of memory and swap together.

---A handler's second argument, `ctx`. It says who is asking for what.
---@class purser.Context
---@field user purser.User # The job's owner.
---@field action "submit"|"alter"|"move"|"reserve"|nil # In `admit`, what is being done to the job.
---@field old purser.Job? # In `admit`, the job as it was before an alteration or a move.
---@field by string? # In `admit`, the user who makes the request. This need not be the owner.
---@field manager boolean # In `admit`, whether that user is a manager.

---A user, from `ctx.user` or `purser.user`. A hook on a node can read only the name and the groups.
---@class purser.User
---@field name string # The user's name.
---@field groups string[] # The user's Unix groups. The list may be a minute old.
---@field queued integer # How many of the user's jobs have not started.
---@field running integer # How many of the user's jobs are running.
---@field queued_cores integer # The cores of the jobs that have not started.
---@field running_cores integer # The cores of the running jobs.
---@field core_hours number # The user's recent usage. It decays as in fair share.
local User = {}

---Tells whether the user is in a Unix group.
---@param group string # The group's name.
---@return boolean is_member # Whether the user is in it.
function User:in_group(group) end

---A compute node. The load and the figures for memory and swap are nil until the node has reported them.
---@class purser.Node
---@field name string # The node's name.
---@field ncpus integer # The cores that the node offers.
---@field ngpus integer # The GPUs that the node offers.
---@field mem integer? # The memory that the node offers.
---@field properties string[] # The node's properties.
---@field resources purser.Resources # The node's `resources_available`. `periodic` may set the site's own resources.
---@field queue string? # The queue that the node is tied to.
---@field note string? # The node's note.
---@field offline boolean # Whether the node is offline (drained).
---@field up boolean # Whether the node is up.
---@field used_cores integer # The cores that are allocated to jobs.
---@field load number? # The load average.
---@field mem_total integer? # The machine's memory.
---@field mem_available integer? # The memory that the kernel reports as available.
---@field swap_total integer? # The machine's swap space.
---@field swap_free integer? # The swap space that is free.
---@field drained string? # Why a hook has drained the node. In `node_health`, what this handler gave last time.
---@field drained_by string? # The file and line of the hook that has drained the node. Only on the head.
local Node = {}

---Takes the node offline. Its running jobs go on. Only in `periodic`, `job_end` and `before_run`.
---@param reason string # What the node's note and `purser changes` say.
---@return boolean done # Whether a hook's drain now keeps the node offline.
---@return string? why_not # The reason, if none does. For example, a person has drained the node already.
function Node:drain(reason) end

---Ends a hook's drain of the node. It ends no other drain. Only in `periodic`, `job_end` and `before_run`.
---@return boolean done # Whether the node is free of drains by hooks and by people.
---@return string? why_not # The reason, if it is not.
function Node:resume() end

---Tells whether a job that requests a label, as in `-l nodes=1:fast`, could use the node.
---@param label string # A property, a host name or a boolean resource.
---@return boolean has # Whether the node has that property or name, or that resource is true on it.
function Node:has(label) end

---Measures a file system on the node. Only in `node_health`.
---@param path string # Any path in the file system.
---@return purser.Disk? disk # The figures, or nil if they cannot be read.
---@return string? why_not # The reason, if they cannot be read.
function Node:disk(path) end

---A file system, from `node:disk`.
---@class purser.Disk
---@field total integer # The size of the file system.
---@field free integer # The space that ordinary users can still fill.
---@field inodes_free integer # How many inodes are free.
---@field read_only boolean # Whether it is mounted read-only.

---The settings and the load of the whole cluster, from `purser.server`.
---@class purser.Server
---@field name string # The name of the server, or of the queue.
---@field queued integer # How many jobs are not running, including held jobs.
---@field running integer # How many jobs are running.
---@field resources purser.Resources # `resources_available`. On the server, `periodic` may set the site's own resources.
---@field assigned purser.Resources # What is allocated to running jobs.
---@field max purser.Resources # `resources_max`.
---@field default purser.Resources # `resources_default`.

---The settings and the load of a queue, from `purser.queue` or `purser.queues`.
---@class purser.Queue: purser.Server
---@field enabled boolean # Whether the queue accepts new jobs.
---@field started boolean # Whether the queue's jobs may start.
---@field route boolean # Whether it is a routing queue.
---@field priority integer # The queue's `Priority`.

---A date and a time of day in the host's time zone, from `purser.date`.
---@class purser.Date
---@field year integer # The year, such as 2030.
---@field month integer # The month, from 1 to 12.
---@field day integer # The day of the month, from 1.
---@field hour integer # The hour, from 0 to 23.
---@field min integer # The minute.
---@field sec integer # The second.
---@field weekday "Mon"|"Tue"|"Wed"|"Thu"|"Fri"|"Sat"|"Sun" # The day of the week.
---@field text string # The whole date, such as `2030-01-15 08:00:00`.

---How a program ended, from `purser.run`.
---@class purser.Result
---@field ok boolean # Whether the program exited with 0.
---@field status integer # The exit status, or 128 + n if signal n killed the program.
---@field timed_out boolean # Whether the program was killed because it ran out of time.
---@field stdout string # The first megabyte of its standard output.
---@field stderr string # The first megabyte of its standard error.

---The options of `purser.on`.
---@class purser.Options
---@field on_error "refuse"|"skip"|nil # What follows if the handler fails. See docs/reference/hooks.md.
---@field every integer? # The seconds between calls of a `periodic` or `node_health` handler. The default is 60.

purser = { store = {}, json = {} }

---Registers a handler for an event. Call it at the top level of a file, not inside a handler.
---@param event "admit" # The event's name.
---@param handler fun(job: purser.Job, ctx: purser.Context) # The function to call.
---@param options purser.Options? # Options for this handler.
---@overload fun(event: "priority", handler: (fun(job: purser.Job, ctx: purser.Context): number?), options: purser.Options?)
---@overload fun(event: "node_filter", handler: (fun(job: purser.Job, node: purser.Node): boolean?, string?), options: purser.Options?)
---@overload fun(event: "node_score", handler: (fun(job: purser.Job, node: purser.Node): number?), options: purser.Options?)
---@overload fun(event: "before_run", handler: fun(job: purser.Job, nodes: purser.Node[]), options: purser.Options?)
---@overload fun(event: "job_end", handler: fun(job: purser.Job, ctx: purser.Context))
---@overload fun(event: "periodic", handler: fun(), options: purser.Options?)
---@overload fun(event: "node_health", handler: fun(node: purser.Node), options: purser.Options?)
---@overload fun(event: "job_setup", handler: fun(job: purser.Job, ctx: purser.Context), options: purser.Options?)
---@overload fun(event: "job_cleanup", handler: fun(job: purser.Job, ctx: purser.Context))
function purser.on(event, handler, options) end

---Rejects the job. In `admit`, the request is refused. In `node_filter`, the job may not use the node. In `job_setup`,
---the job is requeued. The handler goes on after the call, but it cannot undo the rejection.
---@param reason string # What the user sees.
function purser.reject(reason) end

---Accepts the job, but holds it. `job:release()` or an operator's `qrls -h h` releases it. Only in `admit`.
---@param reason string # What the user sees.
function purser.hold(reason) end

---Adds a warning to the job. `qsub` prints it on a terminal, and `qstat -f` shows it. Only in `admit`.
---@param text string # The warning.
function purser.warn(text) end

---Keeps the job from starting for a while. Only in `before_run`.
---@param reason string # What the user sees.
---@param seconds integer? # How long to wait, from 1 second to 7 days. The default is 30.
function purser.postpone(reason, seconds) end

---Takes the node on which the hook runs offline. Only in `node_health`, `job_setup` and `job_cleanup`.
---
---In `node_health`, the node comes back after a call of the handler that does not drain it, and the function returns
---nothing. In the other two, the node stays offline until a hook or a person resumes it. In `job_setup`, the job is
---also requeued.
---@param reason string # What the node's note says.
---@return boolean? done # Whether a hook's drain now keeps the node offline.
---@return string? why_not # The reason, if none does.
function purser.drain(reason) end

---Ends a drain that `job_setup` or `job_cleanup` made on this node. Only in `node_health`, `job_setup` and
---`job_cleanup`.
---@return boolean done # Whether the node is free of drains by hooks and by people.
---@return string? why_not # The reason, if it is not.
function purser.resume() end

---Adds text to the end of the job's standard output. Only in `job_cleanup`, on the job's first node.
---@param text string # Up to 16 KiB. One call of a handler may add 100 such texts.
function purser.output(text) end

---Writes a line to the daemon's log. `print` does the same.
---@param ... any # The values to write, which are separated by spaces.
function purser.log(...) end

---Looks up a user.
---@param name string # The user's name.
---@return purser.User user # The user's groups, jobs and usage.
function purser.user(name) end

---Looks up the server. Only on the head.
---@return purser.Server server # The cluster's settings and load.
function purser.server() end

---Looks up a queue. Only on the head.
---@param name string # The queue's name.
---@return purser.Queue? queue # The queue, or nil if there is no such queue.
function purser.queue(name) end

---Lists the queues. Only on the head.
---@return purser.Queue[] queues # Every queue.
function purser.queues() end

---Looks up a node. Only on the head.
---@param name string # The node's name.
---@return purser.Node? node # The node, or nil if there is no such node.
function purser.node(name) end

---Lists the nodes. Only on the head.
---@return purser.Node[] nodes # Every node.
function purser.nodes() end

---Goes through the unfinished jobs, as in `for job in purser.jobs({state = "held"}) do`. Only in `periodic`.
---@param filter { owner: string?, queue: string?, state: purser.State? }? # Which jobs to list. The default is all.
---@return fun(): purser.Job? iterator # An iterator for a `for` loop.
function purser.jobs(filter) end

---Tells the time. Only inside a handler.
---@return integer time # The seconds since 1970. In a replay or a simulation, this is the simulated time.
function purser.now() end

---Splits a time into a date and a time of day, in the host's time zone.
---@param time integer? # The seconds since 1970. The default is `purser.now()`.
---@return purser.Date date # The parts of the time.
function purser.date(time) end

---Reads a date and a time of day, in the host's time zone.
---@param text string # Such as `"2030-01-15"`, `"2030-01-15 08:00"` or `"2030-01-15T08:00:00Z"`.
---@return integer time # The seconds since 1970.
function purser.time(text) end

---Reads a length of time.
---@param text string # Such as `"01:30:00"` or `"2h"`.
---@return integer seconds # The length in seconds.
function purser.duration(text) end

---Reads a size.
---@param text string # Such as `"4gb"`.
---@return integer bytes # The size in bytes.
function purser.size(text) end

---Writes a length of time.
---@param seconds number # The length in seconds.
---@return string text # Such as `"01:30:00"`.
function purser.format_duration(seconds) end

---Writes a size, rounded to at most four digits.
---@param bytes number # The size in bytes.
---@return string text # Such as `"4gb"`.
function purser.format_size(bytes) end

---Reads a data file in the hooks directory. The file is reloaded with the hooks.
---@param name string # The file's name, such as `"users.toml"`.
---@return any data # A table for a `.json` or `.toml` file, and the text of any other file.
function purser.data(name) end

---Reads a text file in the hooks directory as a list of lines.
---@param name string # The file's name, such as `"banned.txt"`.
---@return string[] lines # The lines, without blank lines and lines that begin with `#`.
function purser.lines(name) end

---Runs a program and waits for it. No shell reads the arguments, so a user's text in them is safe from expansion.
---Only in `periodic`, `job_end`, `node_health`, `job_setup` and `job_cleanup`.
---
---The option `timeout` is the seconds after which the program is killed, and its default is 10. The option `input` is
---the program's standard input. In `purser simulate` and `purser sandbox --restore`, no program starts and the status
---is 127. The same is true in `purser hook test`.
---@param argv (string|number)[] # The program and its arguments, such as `{"lmstat", "-a"}`.
---@param options { timeout: number?, input: string? }? # The options above.
---@return purser.Result result # The exit status and the output.
function purser.run(argv, options) end

---Reads a key of the store. The store is where hooks keep values between calls. It survives restarts, and all heads
---share it. A hook on a node asks the head for the value.
---@param key string # The key.
---@return purser.Value value # The value, or nil if the key is not set.
function purser.store.get(key) end

---Sets a key of the store. Only in `admit`, `before_run`, `job_end` and `periodic`.
---@param key string # The key.
---@param value purser.Value # The new value. nil removes the key.
function purser.store.set(key, value) end

---Adds to a number in the store. Unlike `get` followed by `set`, it never overwrites another handler's change.
---Only in `admit`, `before_run`, `job_end` and `periodic`.
---@param key string # The key. If it is not set, it counts as 0.
---@param amount number # The amount to add, which may be negative.
---@return number total # The new value.
function purser.store.add(key, amount) end

---Writes a value as JSON. A table whose keys are 1 to n becomes a list.
---@param value any # A number, a string, a boolean, a table, or an object such as a job.
---@return string text # The JSON.
function purser.json.encode(value) end

---Reads JSON.
---@param text string # The JSON.
---@return any value # The value, or nil if the text is not valid JSON.
---@return string? why_not # The reason, if the text is not valid.
function purser.json.decode(text) end
