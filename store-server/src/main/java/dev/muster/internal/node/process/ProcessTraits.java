package dev.muster.internal.node.process;

import java.util.List;
import java.util.regex.Pattern;

/** What /proc gives away about the processes of Python and PyTorch. */
final class ProcessTraits {
    private static final Pattern INTERPRETER = Pattern.compile("(python|pypy).*");
    private static final Pattern MULTIPROCESSING =
            Pattern.compile("from multiprocessing\\.(spawn|forkserver|resource_tracker) import .*", Pattern.DOTALL);
    private static final Pattern TORCHRUN = Pattern.compile("(.*/)?torchrun|torch\\.distributed\\.(run|launch)");
    /** What torchrun puts between the interpreter and the script's own arguments. */
    private static final Pattern ADDED_BY_TORCHRUN = Pattern.compile("-u|-m|--local[-_]rank=\\d+");

    private static final long LOADERS_HANDLERS = Signals.setOf(Signals.BUS, Signals.FPE, Signals.SEGV, Signals.TERM);

    private ProcessTraits() {}

    static boolean isPython(Proc process) {
        return INTERPRETER.matcher(process.program()).matches();
    }

    static boolean hasLoadedTorch(Proc process) {
        return Proc.read(process.pid(), "maps").contains("/libtorch");
    }

    /** A spawned child, a fork server or one of its children, or a resource tracker. */
    static boolean runsMultiprocessing(Proc process) {
        List<String> words = process.arguments();
        int code = words.indexOf("-c") + 1;
        return code > 0
                && code < words.size()
                && MULTIPROCESSING.matcher(words.get(code)).matches()
                && isPython(process);
    }

    static boolean isTorchrun(Proc process) {
        return !process.isFork()
                && process.arguments().stream()
                        .skip(1)
                        .filter(word -> !word.startsWith("-"))
                        .limit(1)
                        .anyMatch(TORCHRUN.asMatchPredicate())
                && isPython(process);
    }

    /** True of torchrun's workers, but also of all that they start. */
    static boolean hasTorchrunsVariables(Proc process) {
        return ("\0" + Proc.read(process.pid(), "environ")).contains("\0TORCHELASTIC_RUN_ID=");
    }

    /** Whether it runs just what a torchrun with these arguments was told to run. */
    static boolean runsScriptOf(Proc process, List<String> launcher) {
        List<String> script =
                withoutAdditions(process.arguments().stream().skip(1).toList());
        List<String> told = withoutAdditions(launcher);
        return !script.isEmpty()
                && told.size() > script.size()
                && told.subList(told.size() - script.size(), told.size()).equals(script);
    }

    /**
     * Whether it is a DataLoader worker. Newer releases name the process. In every release it catches BUS, FPE, SEGV
     * and TERM, while a crash reporter such as faulthandler also catches ILL and ABRT.
     */
    static boolean isLoader(Proc process) {
        long caught = Proc.signals(process.pid(), "SigCgt:");
        return Proc.read(process.pid(), "comm").equals("pt_data_worker\n")
                || (caught & (LOADERS_HANDLERS | Signals.setOf(Signals.ILL, Signals.ABRT))) == LOADERS_HANDLERS;
    }

    private static List<String> withoutAdditions(List<String> words) {
        return words.stream()
                .filter(ADDED_BY_TORCHRUN.asMatchPredicate().negate())
                .toList();
    }
}
