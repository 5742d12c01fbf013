# Usage: runtests.pl list|run [OPTION]...
# Lists the tests that MPICH's runtests would run with these options, or runs the chosen ones.
# What the options leave open is as `make testing` has it.
use strict;
use warnings;

my ($action, @given) = @ARGV;
my $own = $ENV{MPITALLY_HARNESS};
my $own_list = 'testlist.mpitally';

sub make_variables {
    my @names = @_;
    return map { $_ => '' } @names unless -f 'Makefile';
    my $recipe = join '', map { "\$(info $_=\$($_))" } @names;
    open my $make, '-|', 'make', '-s', "--eval=mpitally-show: ; \@: $recipe", 'mpitally-show'
        or die "cannot run make: $!\n";
    my %values = map { /^(\w+)=(.*)/ } <$make>;
    close $make or die "make cannot read the Makefile\n";
    return %values;
}

my %make = make_variables(qw(TESTLIST TESTDIRS RUNTESTS_OPTS MPIEXEC srcdir top_srcdir top_builddir));
my @options = (
    '-srcdir=' . ($make{srcdir} || '.'),
    '-tests=' . ($make{TESTLIST} || 'testlist'),
    "-testdirs=$make{TESTDIRS}",
    '-mpiexec=' . ($ENV{MPIEXEC} || $make{MPIEXEC} || 'mpiexec'),
    split(' ', $make{RUNTESTS_OPTS}), @given,
);
my %option = (np => 2, maxnp => 0, map { /^--?(\w+)=(.*)/ } @options);

sub note_test {
    my ($notes, $list, $folder, $program, $ranks, @keys) = @_;
    ($folder, $program) = ("$folder/$1", $2) if $program =~ m{^(.+)/(.+)$};
    $ranks //= $option{np};
    return if $ENV{MPITEST_SINGLETON} && ($ranks ne '1' || grep { /^mpiexecarg=/ } @keys);
    $ranks = $option{maxnp} if $option{maxnp} && $ranks > $option{maxnp};
    my @name = ($program, $ranks, (map { /^arg=(.+)/ } @keys), (map { /^env=(.+)/ } @keys));
    print $notes "$list\t@name\t$folder\t$program $ranks @keys\n";
}

sub list_folder {
    my ($notes, $folder) = @_;
    for my $name (split /,\s*/, $option{tests}) {
        my ($path) = grep { -s } "$folder/$name", "$option{srcdir}/$folder/$name";
        die "$folder has no testlist\n" if $name eq 'testlist' && !$path && !-e "$folder/$name";
        next unless $path;
        open my $list, '<', $path or die "cannot read $path: $!\n";
        while (my $line = <$list>) {
            my ($first, @rest) = split ' ', $line =~ s/#.*//r;
            next unless defined $first;
            if ($line =~ /^\s*!([^:]*):([^#]*)/) {
                system 'make', '-C', $1, split ' ', $2;
            } elsif (-d "$folder/$first") {
                die "$path names its own folder\n" if $first =~ m{^[./]*$};
                list_folder($notes, "$folder/$first");
            } else {
                note_test($notes, $name, $folder, $first, @rest);
            }
        }
    }
}

sub list_tests {
    my @folders = map { "./$_" } split /,\s*/, $option{testdirs};
    open my $notes, '>', "$own/notes" or die "cannot write the list: $!\n";
    list_folder($notes, $_) for @folders ? @folders : '.';
    close $notes or die "cannot write the list: $!\n";
}

# One list in each folder, since the console names a test's folder by its list.
sub write_lists {
    my %lines = ('.' => '');
    open my $chosen, '<', "$own/chosen" or die "cannot read the chosen tests: $!\n";
    while (<$chosen>) {
        my ($folder, $line) = split /\t/, $_, 2;
        $lines{'.'} .= substr($folder, 2) . "\n" unless exists $lines{$folder};
        $lines{$folder} .= $line;
    }
    for my $folder (keys %lines) {
        open my $list, '>', "$folder/$own_list" or die "cannot write $folder/$own_list: $!\n";
        print $list $lines{$folder};
        close $list or die "cannot write $folder/$own_list: $!\n";
    }
}

sub run_tests {
    my @places = ('.', grep({ $_ } @make{qw(top_builddir top_srcdir)}), '..', '../..');
    my ($runtests) = grep { -f } map { "$_/runtests" } @places;
    die "there is no runtests here or above: is dir MPICH's test/mpi?\n" unless $runtests;
    write_lists();
    # A launch for each test, so that a hang or a crash costs only that test.
    $ENV{MPITEST_RUN_INDIVIDUAL} = 1;
    $ENV{MPITEST_CLEANUP} //= 0;
    # Without this, Perl holds back the console's lines while a test runs.
    exec $^X, '-e', '$| = 1; do(shift); die $@ if $@', '--', $runtests,
        (grep { !/^--?testdirs=/ } @options),
        "-tests=$own_list", '-verbose', "-junitfile=$own/report.xml";
}

$action eq 'list' ? list_tests() : run_tests();
