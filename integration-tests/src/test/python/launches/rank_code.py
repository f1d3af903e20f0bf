"""Writes the function that each rank of a job runs."""


def rank_function(slot, program):
    job = slot.job
    is_last = job is program.jobs[-1]
    lines = [*_arrive(slot), *_form(slot), *_work(slot)]
    if job.port and slot.last_trial() is not slot:
        lines.append(f'wait("{slot.last_trial().name} port")  # The port stays taken until every trial has one.')
    lines += _reinit(slot)
    if is_last and program.background in ("upload", "daemon"):
        lines.append(f"if rank == 0: start_{program.background}()")
    if is_last and program.signal:
        lines.append(f"me.save_at_signal(seconds={4 if program.slow_save else 0})")
    lines.append('me.meet("done")' if job.skips_destroy else 'me.destroy("done")')
    if is_last and program.signal:
        lines.append("raise SystemExit")
    if job.rebind == "in rank 0":
        lines.append('if rank == 0: me.record("binds again", can_listen(port))')
    return f"{slot.name}_rank({'' if job.is_torchrun else 'rank'})", lines


def _arrive(slot):
    job, name = slot.job, slot.name
    if job.is_torchrun:
        yield "rank, host, port = told_by_torchrun()"
    else:
        hosts = [job.hosts[rank // job.per_node] for rank in range(job.size)]
        yield f"host = {hosts}[rank]" if len(set(hosts)) > 1 else f"host = {hosts[0]!r}"
    yield f'me = Rank("{name}", rank, size={job.size})'
    if job.port == "try":
        taken = ", ".join(f'wait("{trial.name} port")' for trial in slot.earlier_trials())
        yield f'if rank == 1: announce("{name} port", port_tried_by("{name}", taken=[{taken}]))'
        yield f'port = wait("{name} port") if rank else None'
    elif not job.is_torchrun:
        yield f"port = {port_of(slot)}"


def port_of(slot):
    return f'wait("{slot.name} port")' if slot.job.port else slot.port()


def _form(slot):
    job, name = slot.job, slot.name
    tell_monitor = f'if rank == 0: announce("{name} address", [host, port])'
    if job.restart:
        yield "if me.is_first_attempt():"
        if job.restart == "after init":
            yield f'    me.init("{job.store}", host, port)'
            yield f'    me.record("first sum", me.all_reduce({slot.weight}))'
        yield "    me.fail_on_each_node()"
    if job.retry:
        yield f'if rank == {0 if job.retry == "host" else 1}: me.time_out("{job.store}", host, port)'
        yield f'wait("{name} timed out")'
    if job.early_monitor:
        yield tell_monitor
    if not job.is_torchrun:
        yield f'take_turn(f"{name}{{rank}}", after={slot.predecessors()}[rank])'
        if job.waits_for_port:
            yield "if rank > 0: wait_until_open(host, port)"
    if job.port == "try":
        yield f'if rank == 0: port = me.init_on_first_free_port("{job.store}", host)'
        yield f'else: me.init("{job.store}", host, port)'
    else:
        yield f'me.init("{job.store}", host, port)'
    if job.monitor and not job.early_monitor:
        yield tell_monitor


def _work(slot):
    job = slot.job
    yield f'me.record("sum", me.all_reduce({slot.weight}))'
    if job.store == "launcher":
        yield 'me.record("key of the launcher", me.store(host, port).get("settings"))'
    if job.subgroup:
        yield f'me.record("sum of a subgroup", me.all_reduce_among({list(range(job.size))[-2:]}, {slot.weight}))'
    if job.overwrite:
        yield "me.overwrite_and_read(times=30)"
    if job.beside:
        yield f'me.record("count on a store beside", me.count_on_own_store(host, {slot.port(1)}))'
    if job.monitor:
        yield "if rank == 0: me.talk_to_monitor(host, port)"
    if job.engine:
        yield f"if rank == 0: me.send_to_engine(host, {slot.port(2)})"


def _reinit(slot):
    job = slot.job
    if job.reinit:
        yield 'me.destroy("first group")'
        yield 'me.meet("destroyed")'
        if job.reinit == "same port":
            yield f'me.init("{job.store}", host, port)'
        else:
            yield f'me.init("tcp", host, {slot.port(3)})'
        yield f'me.record("second sum", me.all_reduce({2 * slot.weight}))'
