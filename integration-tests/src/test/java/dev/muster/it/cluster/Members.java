package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;

/** The members of one cluster, or a lone server with a data folder. Nothing runs before {@link #start}. */
final class Members {
    private final Lab lab;
    private final List<Object> flags;
    private final List<Member> members = new ArrayList<>();

    /** One on each host, all with these flags. */
    Members(Lab lab, List<Host> hosts, Object... flags) {
        this.lab = lab;
        this.flags = List.of(flags);
        hosts.forEach(host -> members.add(new Member(lab, host, this::flagsOf)));
    }

    static Members onLoopback(Lab lab, int count, Object... flags) {
        return new Members(lab, Collections.nCopies(count, Host.LOCAL), flags);
    }

    /** Starts or restarts those that are not running, and waits until all are ready. */
    Members start() {
        members.stream()
                .filter(member -> !member.isRunning())
                .map(member -> CompletableFuture.runAsync(member::start, task -> new Thread(task).start()))
                .toList()
                .forEach(CompletableFuture::join);
        members.forEach(Member::awaitReady);
        return this;
    }

    List<Member> all() {
        return List.copyOf(members);
    }

    Member get(int number) {
        return members.get(number);
    }

    List<Member> allBut(Member one) {
        return members.stream().filter(member -> !member.equals(one)).toList();
    }

    /** Waits until exactly one of those that run says that it leads. */
    Member leader() {
        AtomicReference<Member> leader = new AtomicReference<>();
        eventually("there is one leader").pollInterval(Member.LOOK_EVERY).untilAsserted(() -> {
            List<Member> leaders = members.stream()
                    .filter(member -> member.isRunning()
                            && member.view().path("role").asString().equals("leader"))
                    .toList();
            assertThat(leaders).as("the leaders among %s", members).hasSize(1);
            leader.set(leaders.get(0));
        });
        return leader.get();
    }

    List<Member> followers() {
        return allBut(leader());
    }

    /** Keeps it down until the others have dropped the entries that it lacks, for which some job must go on writing. */
    void killWhileItReceivesASnapshot(Member victim) {
        victim.kill();
        long applied = allBut(victim).stream()
                .mapToLong(other -> other.view().path("appliedIndex").asLong())
                .max()
                .orElseThrow();
        for (Member other : allBut(victim)) {
            eventually(other + " has purged its log")
                    .pollInterval(Member.LOOK_EVERY)
                    .until(() -> new FolderFiles(other.folder()).firstIndex() > applied + 1);
        }
        victim.start()
                .killWhen(
                        "it receives a snapshot",
                        () -> !new FolderFiles(victim.folder()).arriving().isEmpty());
    }

    /** Lists a new member in the place of an old one, in every later start's {@code --peers}. It is not started. */
    Member substitute(Member old, Host host) {
        Member fresh = new Member(lab, host, this::flagsOf);
        members.set(members.indexOf(old), fresh);
        return fresh;
    }

    /** The flag of {@code muster run} that names them all. */
    String serverFlag() {
        return members.stream().map(Member::adminAddress).collect(joining(",", "--server=", ""));
    }

    private List<Object> flagsOf(Member member) {
        List<Object> all = new ArrayList<>(flags);
        if (members.size() > 1) {
            String peers = members.stream().map(Member::peerAddress).collect(joining(","));
            all.addAll(List.of("--peer-port", member.peerPort(), "--peers", peers));
        }
        return all;
    }
}
