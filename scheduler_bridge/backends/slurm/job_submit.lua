-- gpufolio's submit hook. It tells a submitter what a GPU job costs and what the project has left.
-- It only reads a file that gpufolio's control loop keeps, and never changes, delays or refuses a job.
--
-- Save it as job_submit.lua beside slurm.conf, and set JobSubmitPlugins=lua. If you have a job_submit.lua already,
-- save this as gpufolio.lua instead, and add this line after your functions:
--
--     pcall(dofile, "/etc/slurm/gpufolio.lua")

local FOLDER = "/var/lib/gpufolio-hook" -- On a local disk, since slurmctld waits while the file is read.
local MOST_BYTES = 64 * 2 ^ 20
local HOUR = 3600

local function split(text, separator)
    local fields = {}
    for field in (text .. separator):gmatch("(.-)" .. separator) do
        fields[#fields + 1] = field
    end
    return fields
end

-- The file's text, or nil unless it is whole and of this format.
local function read_file()
    local file = io.open(FOLDER .. "/" .. slurm.CLUSTER_NAME .. ".tsv", "rb")
    if not file then return nil end
    local size = file:seek("end")
    local text = size and size <= MOST_BYTES and file:seek("set") and file:read(size)
    file:close()
    return text and text:sub(1, 11) == "gpufolio\t1\t" and text:sub(-5) == "\nend\n" and text or nil
end

-- The remaining fields of the first record that begins with these, and where to look for the next.
local function record(text, from, ...)
    local _, last = text:find("\n" .. table.concat({ ... }, "\t") .. "\t", from, true)
    if not last then return nil end
    local line_end = text:find("\n", last, true)
    return split(text:sub(last + 1, line_end - 1), "\t"), line_end
end

local function amount(value, decimals)
    local whole, fraction = string.format("%." .. decimals .. "f", math.abs(value)):match("^(%d+)(.*)$")
    return (value < 0 and "-" or "") .. whole:reverse():gsub("(%d%d%d)", "%1,"):reverse():gsub("^,", "") .. fraction
end

local function hours(seconds)
    local size = math.abs(seconds / HOUR)
    if size >= 100 then return amount(seconds / HOUR, 0) end
    return (amount(seconds / HOUR, size >= 1 and 1 or 2):gsub("%.?0+$", ""))
end

-- A number that the submitter gave. Slurm marks the others with values at the top of their range.
local function given(value, no_value)
    return value and value > 0 and value < no_value and value or nil
end

-- The GPUs in text such as gres:gpu:a100:2 or gres/gpu=2, each with its name, type and count.
local function requests(text)
    local found = {}
    for entry in (text or ""):lower():gmatch("[^,;]+") do
        local words = split(entry:gsub("^gres[:/]", ""):gsub("=", ":"), ":")
        local count = #words > 1 and words[#words]:match("^%d+$") and tonumber(table.remove(words)) or 1
        if (words[1] == "gpu" or words[1] == "shard") and count > 0 then
            found[#found + 1] = { name = words[1], type = words[2], count = count }
        end
    end
    return found
end

-- What one task of the job asks for in all, and on how many nodes at most, if that is known.
local function gpus_of(job)
    local tasks, tasks_per_node = given(job.num_tasks, slurm.NO_VAL), given(job.ntasks_per_node, slurm.NO_VAL16)
    local nodes = given(job.max_nodes, slurm.NO_VAL) or given(job.min_nodes, slurm.NO_VAL)
    nodes = nodes and math.min(nodes, tasks or nodes) or tasks and tasks_per_node and math.ceil(tasks / tasks_per_node)
    local sources = {
        { job.tres_per_job, 1 },
        { job.tres_per_task, tasks or (nodes or 1) * (tasks_per_node or 1) },
        { job.tres_per_node, nodes or 1 },
        { job.tres_per_socket, (nodes or 1) * (given(job.sockets_per_node, slurm.NO_VAL16) or 1) },
    }
    for _, source in ipairs(sources) do
        local asked = requests(source[1])
        for _, each in ipairs(asked) do
            each.count = each.count * source[2]
        end
        if #asked > 0 then return asked, nodes end
    end
    local tasks_per_gpu = given(job.ntasks_per_tres, slurm.NO_VAL16)
    return tasks and tasks_per_gpu and { { name = "gpu", count = math.ceil(tasks / tasks_per_gpu) } } or {}, nodes
end

local function array_size(indexes)
    if not indexes then return 1 end
    local count = 0
    for first, last, step in indexes:gsub("%%.*", ""):gmatch("(%d+)%-?(%d*):?(%d*)") do
        count = count + math.floor(((tonumber(last) or first) - first) / math.max(1, tonumber(step) or 1)) + 1
    end
    return math.max(1, count)
end

-- The names of the partitions that it may run in, and the time limit that it will have, in seconds.
local function partitions_of(job, partitions)
    local names, limit = {}, 0
    for name, partition in pairs(partitions) do
        local is_asked = job.partition and ("," .. job.partition .. ","):find("," .. name .. ",", 1, true)
        if is_asked or (not job.partition and partition.flag_default == 1) then
            names[name] = true
            local minutes = given(partition.default_time, slurm.NO_VAL) or given(partition.max_time, slurm.NO_VAL)
            limit = math.max(limit, minutes or math.huge)
        end
    end
    if job.time_limit ~= slurm.NO_VAL then limit = given(job.time_limit, slurm.NO_VAL) or math.huge end
    return names, limit < math.huge and limit * 60 or nil
end

-- GPU-seconds and money for holding cards between two times. The money is nil if some of the time has no price.
local function charge(steps, cards, from, to)
    local seconds, money, later = 0, 0, to
    steps = split(steps, " ")
    for index = #steps, 1, -1 do
        local since, weight, price = steps[index]:match("^(%d+):(%d+):(%d*)$")
        local held = cards * (later - math.max(from, tonumber(since)))
        if held > 0 then
            seconds = seconds + held * weight / 1000
            money = money and price ~= "" and money + held * price / 1000 / HOUR or nil
        end
        later = math.min(later, tonumber(since))
    end
    return seconds, money
end

-- The dearest GPUs that a request could be given, with their charge.
local function dearest(text, asked, job)
    local found, fields, from = nil, record(text, 1, "gpu", asked.name)
    while fields do
        local gpu_type, is_plain, size, model, partition, per_node, is_enforced, steps = (unpack or table.unpack)(fields)
        if job.partitions[partition] and (asked.type == gpu_type or (not asked.type and is_plain == "1")) then
            local whole_nodes = job.is_exclusive and per_node * (job.nodes or math.ceil(asked.count / per_node)) or 0
            local cards = math.max(asked.count, whole_nodes) * size * job.count
            local seconds, money = charge(steps, cards, job.start, job.finish)
            if not found or seconds > found.seconds or (seconds == found.seconds and (money or 0) > (found.money or 0)) then
                found = { seconds = seconds, money = money, model = model, is_enforced = is_enforced == "1" }
                found.due = charge(steps, cards, job.start, math.min(job.finish, job.counts_until))
            end
        end
        fields, from = record(text, from, "gpu", asked.name)
    end
    return found
end

-- The project's balance, and a warning if the job is more than it can pay. Only for the account's own users:
-- Slurm calls this hook before it checks that the submitter may use the account.
local function standing(text, job_desc, price)
    local account = (job_desc.account or job_desc.default_account or ""):lower()
    local user = record(text, 1, "user", account, job_desc.user_name or "")
    if not user then return nil end
    local project, left, committed, is_steered, when_spent = (unpack or table.unpack)((record(text, 1, "account", account)))
    price.is_enforced = price.is_enforced and is_steered == "1"
    if project == "" then
        return "The account " .. account .. " belongs to no project.", price.is_enforced and "it " .. when_spent .. "."
    end
    left, committed = tonumber(left), tonumber(committed)
    local balance = project .. " has " .. hours(left) .. " GPU-hours left"
    balance = balance .. (committed > 0 and ", with " .. hours(committed) .. " committed." or ".")
    local free, whose = left - committed, "the budget"
    local for_model = record(text, 1, "model", account, price.model)
    if for_model then
        left, free, whose = tonumber(for_model[1]), tonumber(for_model[2]), "the budget for " .. price.model
    end
    local own = tonumber(user[1])
    if own and (own < free or (own <= 0 and left > 0)) then
        left, free, whose = math.min(own, left), own, "your share of the budget"
    end
    if price.is_unfunded or (left > 0 and price.due <= free) then return balance end
    if left <= 0 then
        return balance, whose .. " is spent" .. (price.is_enforced and ", so this job " .. when_spent or "") .. "."
    end
    local over = "this is " .. hours(price.due - math.max(0, free)) .. " GPU-hours more than " .. whose .. " can cover."
    return balance, over .. (price.is_enforced and " Once that is spent, a job " .. when_spent .. "." or "")
end

local function tell(job_desc, partitions, submit_uid)
    local asked, nodes = gpus_of(job_desc)
    local text = #asked > 0 and read_file()
    if not text then return end
    local head, now = split(text:match("^[^\n]*"), "\t"), os.time()
    local balances_until, rates_until, currency, free_qos = tonumber(head[3]), tonumber(head[4]), head[6], head[7]
    if now > rates_until then return end

    local job = { nodes = nodes, count = array_size(job_desc.array_inx), counts_until = tonumber(head[5]) }
    job.partitions, job.limit = partitions_of(job_desc, partitions)
    job.is_exclusive = job_desc.shared == slurm.JOB_SHARED_NONE
    job.start = math.max(now, job_desc.begin_time or 0)
    job.finish = job.start + (job.limit or HOUR)
    local price = { seconds = 0, money = 0, due = 0, is_unfunded = job_desc.qos == free_qos }
    for _, each in ipairs(asked) do
        local part = dearest(text, each, job)
        if not part then return end -- No such GPU is there, which Slurm will say itself.
        price.seconds, price.due = price.seconds + part.seconds, price.due + part.due
        price.money = price.money and part.money and price.money + part.money
        price.model, price.is_enforced = part.model, part.is_enforced
    end

    local line = job.count > 1 and "these " .. amount(job.count, 0) .. " jobs take " or "this job takes "
    local cost = hours(price.seconds) .. " GPU-hours"
    cost = cost .. (price.money and " (" .. amount(price.money, 2) .. " " .. currency .. ")" or "")
    if price.is_unfunded then
        line = line .. "nothing from the budget, and can be preempted at once."
    else
        line = line .. (job.limit and "up to " .. cost .. "." or cost .. " an hour, with no time limit.")
    end
    local balance, warning = "The balance is unknown just now.", nil
    if now <= balances_until then
        balance, warning = standing(text, submit_uid == job_desc.user_id and job_desc or {}, price)
    end
    slurm.log_user("%s", "gpufolio: " .. line .. (balance and " " .. balance or ""))
    if warning then slurm.log_user("%s", "gpufolio: warning: " .. warning) end
    local is_lost = job_desc.requeue == 0 or (job_desc.requeue == slurm.NO_VAL16 and head[8] == "0")
    if price.is_enforced and is_lost and job_desc.script then
        slurm.log_user("%s", "gpufolio: warning: it cannot be requeued, so a preemption ends it.")
    end
end

local site_submit = slurm_job_submit

function slurm_job_submit(job_desc, partitions, submit_uid)
    local verdict = slurm.SUCCESS
    if site_submit then verdict = site_submit(job_desc, partitions, submit_uid) end
    if verdict == slurm.SUCCESS then
        local is_told, problem = pcall(tell, job_desc, partitions, submit_uid)
        if not is_told then slurm.log_info("%s", "gpufolio's submit hook failed: " .. tostring(problem)) end
    end
    return verdict
end

slurm_job_modify = slurm_job_modify or function() return slurm.SUCCESS end

return slurm.SUCCESS
