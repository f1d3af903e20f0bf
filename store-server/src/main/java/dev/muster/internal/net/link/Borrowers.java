package dev.muster.internal.net.link;

import dev.muster.internal.core.store.Loan;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The agents that hold copies of one job's keys. It does not record which keys, so its size depends only on the number of agents. */
public final class Borrowers {
    /** A link whose agent keeps copies. */
    public interface Borrower {
        /** Sends the frame after everything that the agent has been sent so far. */
        void send(Frame frame);
    }

    private final Map<Borrower, Loan.@Nullable Span> all = new LinkedHashMap<>();

    /**
     * Call it once a stream has been sent the replies to all its requests.
     *
     * @param position where the last of them ended
     * @param lend given the addresses that the agent has, returns the store's loan, if any
     */
    public void offer(Borrower to, int stream, long position, Function<Loan.@Nullable Span, @Nullable Loan> lend) {
        Loan loan = lend.apply(all.get(to));
        if (loan != null) {
            all.put(to, loan.held());
            loan.copies().forEach(copy -> to.send(new Frame.Copy(loan.scope(), copy.key(), copy.value())));
            to.send(new Frame.Permit(stream, loan.scope(), position));
        }
    }

    /** Voids all copies, not only the one that changed. That is cheap, as lent keys seldom change. */
    public void recall() {
        List<Borrower> holders = List.copyOf(all.keySet());
        all.clear();
        holders.forEach(holder -> holder.send(new Frame.Recall()));
    }

    public void forget(Borrower gone) {
        all.remove(gone);
    }

    public boolean isEmpty() {
        return all.isEmpty();
    }
}
