namespace Memory.Introspect.Testing.Tests;

/// <summary>Compiled twice: here with optimizations, and in the project Unoptimized without.</summary>
public static class ViewModelChecks
{
    private static event EventHandler? ThemeChanged;

    public static Task Run(bool leaks, bool isAsync, LeakCheckOptions options) => isAsync
        ? LeakAssert.CollectedAsync(async watch =>
        {
            ViewModel viewModel = watch.Add(new ViewModel());
            await Task.Run(viewModel.Open);
            await Task.Delay(1);
            viewModel.Close(leaks);
        }, options)
        : LeakAssert.CollectedAsync(watch =>
        {
            ViewModel viewModel = watch.Add(new ViewModel());
            viewModel.Open();
            viewModel.Close(leaks);
        }, options);

    public static Task KeepInOwnVariable(LeakCheckOptions options)
    {
        ViewModel? kept = null;
        return LeakAssert.CollectedAsync(watch => { kept = watch.Add(new ViewModel()); }, options);
    }

    private sealed class ViewModel
    {
        public int Redraws { get; private set; }

        public void Open()
        {
            ThemeChanged += Redraw;
            ThemeChanged?.Invoke(null, EventArgs.Empty);
        }

        public void Close(bool leaks)
        {
            if (!leaks)
            {
                ThemeChanged -= Redraw;
            }
        }

        private void Redraw(object? sender, EventArgs change) => Redraws++;
    }
}
