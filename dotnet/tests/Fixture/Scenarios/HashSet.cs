namespace System.Collections.Generic;

/// <summary>As the framework's would look to a reader of dumps, in a runtime that names its fields differently.</summary>
internal sealed class HashSet;
